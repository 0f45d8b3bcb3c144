#include "engine/model/attention_network.h"

#include <array>
#include <utility>

#include "engine/decode/attention_search.h"
#include "engine/decode/ctc_search.h"

namespace ds {

std::unique_ptr<Search> AttentionNetwork::search(const DecodeOptions& options) const {
  if (decoder_share() == 0) return std::make_unique<CtcSearch>(options, symbols_);
  if (ctc_share_ == 0 && options.ctc_weight_in_use() > 0)
    fail<UsageError>("--ctc-weight {} needs a model that was trained with a CTC loss; give --ctc-weight 0",
                     options.ctc_weight);
  const auto start = [this](Context& ctx, const Var& encoded) { return start_decoding(ctx, encoded); };
  return std::make_unique<AttentionSearch>(options, symbols_, DecoderHead{start, starts_ == Starts::two});
}

std::unique_ptr<TextAligner> AttentionNetwork::aligner(int32_t space) const {
  if (ctc_share_ == 0) fail("aligning a text needs a model that was trained with a CTC loss");
  return ctc_text_aligner(symbols_, space);
}

void AttentionNetwork::warm_up(Context& ctx, const NetworkOutput& output) const {
  if (decoder_share() <= 0) return;
  // The third step is the first to repeat a graph with new values.
  const auto decoder = start_decoding(ctx, output.encoded);
  for (const auto& [first, second] : {std::pair(0, 0), std::pair(1, 0), std::pair(1, 1)})
    decoder->step(std::array{Extension{first, symbols_.start}, Extension{second, symbols_.end}});
}

}  // namespace ds
