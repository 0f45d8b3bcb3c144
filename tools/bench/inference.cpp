#include "tools/bench/inference.h"

#include <algorithm>

#include "engine/infer/activity.h"
#include "engine/infer/recognize.h"
#include "engine/runner/message.h"

namespace ds::cli {
namespace {

// One sequence for each utterance.
using Decisions = std::vector<std::vector<int32_t>>;

Decisions speakers_talking(Context& ctx, const Model& model, const NetworkOutput& output) {
  const DiarizeOptions options;
  Decisions masks;
  for (const Activity& activity : speaker_activity(ctx.stream(), as_diarizer(model.network()), output, options)) {
    masks.push_back(talking(activity, options.threshold));
  }
  return masks;
}

Decisions greedy_symbols(Context& ctx, const Model& model, const NetworkOutput& output, int count) {
  const std::unique_ptr<StepDecoder> decoder = model.network().start_decoding(ctx, output.encoded);
  const int64_t classes = model.labels().size();
  Decisions symbols(output.encoded.layout()->count());
  std::vector<Extension> rows;
  rows.reserve(symbols.size());
  for (int32_t i = 0; i < std::ssize(symbols); ++i) rows.push_back({i, model.labels().start()});
  for (int step = 0; step < count && !rows.empty(); ++step) {
    const std::vector<float> scores = decoder->step(rows);
    for (Extension& row : rows) {
      const auto own = scores.begin() + row.parent * classes;
      row.symbol = static_cast<int32_t>(std::max_element(own, own + classes) - own);
      symbols[row.parent].push_back(row.symbol);
    }
  }
  return symbols;
}

}  // namespace

void infer_speakers(Communicator& ranks, const Model& model, const SharedBatch& batch) {
  Context ctx(ranks.stream(), Mode::inference);
  from_each_rank(ranks, speakers_talking(ctx, model, model.forward(ctx, batch.mine, nullptr)));
}

void infer_text(Communicator& ranks, const Model& model, const SharedBatch& batch) {
  if (model.network().has_ctc()) {
    recognize(ranks, model, batch, decode_options(model));
    return;
  }
  Context ctx(ranks.stream(), Mode::inference);
  const NetworkOutput output = model.forward(ctx, batch.mine, nullptr);
  const int longest_target = *std::max_element(batch.whole.target_lengths.begin(), batch.whole.target_lengths.end());
  from_each_rank(ranks, greedy_symbols(ctx, model, output, longest_target));
}

}  // namespace ds::cli
