#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "common/options.h"

namespace ds::data {

// SentencePiece ends the process past its own limits, which are a little higher.
constexpr size_t kMostSentenceBytes = 60'000;
constexpr size_t kMostTokenizerTextBytes = size_t{1} << 30;

struct TokenizerOptions {
  enum class Kind { unigram, bpe, characters };

  Kind kind = Kind::unigram;
  int vocab_size = 1000;

  void describe(OptionList& options);
};

// The bytes of a SentencePiece model that covers every character of the normalised `texts`, and alters none. The same
// arguments give the same bytes.
std::string train_tokenizer(std::span<const std::string> texts, const TokenizerOptions& options);

}  // namespace ds::data
