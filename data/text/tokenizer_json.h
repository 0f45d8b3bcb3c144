// The tokenizer.json of Hugging Face's tokenizers library, as the labels of a CTC model or a transducer.
#pragma once

#include <string>
#include <string_view>

#include "data/text/labels.h"

namespace ds::data {

// The blank's name in a written file.
constexpr std::string_view kPadToken = "<pad>";

// Takes what is converted from SentencePiece: BPE or Unigram with its word marks. A token's id is its label's, and a
// blank after the last token need not be listed. Throws for any other tokenizer.
LabelSpec parse_tokenizer_json(std::string_view text, int64_t classes, int64_t blank);

// The pieces of a SentencePiece model under their own ids, and then the blank, as NeMo has them.
LabelSpec pieces_and_blank(std::string_view sentencepiece_model);

// For characters and subwords.
std::string to_tokenizer_json(const LabelSpec& labels, std::string_view blank_token = kPadToken);

}  // namespace ds::data
