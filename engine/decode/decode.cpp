#include "engine/decode/decode.h"

#include "engine/decode/greedy.h"

namespace ds {

void DecodeOptions::describe(OptionList& list) {
  list.add_choice("decoder", decoder, {"greedy"}, "How the network's output becomes text");
}

void DecodeOptions::require_suited_to(bool has_ctc, bool /*has_decoder*/) const {
  if (decoder == Decoder::greedy && !has_ctc) fail<UsageError>("--decoder greedy needs a model with a CTC output");
}

std::vector<std::vector<Hypothesis>> decode(const DecodeOptions& options, const DecodeInput& input) {
  options.require_suited_to(input.has_ctc, input.start_decoder != nullptr);
  std::vector<std::vector<Hypothesis>> results;
  for (int32_t i = 0; i < input.layout.count(); ++i) {
    const int64_t classes = input.classes;
    const auto scores = input.ctc_log_probs.subspan(input.layout.offset(i) * classes, input.layout.length(i) * classes);
    results.push_back({{.symbols = decode_greedy(scores, input.classes, input.blank).labels}});
  }
  return results;
}

}  // namespace ds
