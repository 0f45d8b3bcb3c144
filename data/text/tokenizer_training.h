#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/options.h"

namespace ds::data {

struct TokenizerOptions {
  enum class Kind { unigram, bpe, characters };

  Kind kind = Kind::unigram;
  int vocab_size = 1000;

  void describe(OptionList& options);
};

// Throws for a sentence that SentencePiece would leave out or alter.
void require_learnable(std::string_view text);

// The bytes of a SentencePiece model that covers every character of the normalised `texts`, and alters none. The same
// arguments give the same bytes.
std::string train_tokenizer(std::span<const std::string> texts, const TokenizerOptions& options);

}  // namespace ds::data
