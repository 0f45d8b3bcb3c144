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
  const ChunkOptions options;
  Decisions masks;
  for (const Activity& activity : speaker_activity(ctx.stream(), as_diarizer(model.network()), output, options)) {
    masks.push_back(talking(activity, options.threshold));
  }
  return masks;
}

}  // namespace

void infer_speakers(Communicator& ranks, const Model& model, const SharedBatch& batch) {
  Context ctx = model.context(ranks.stream(), Mode::inference);
  from_each_rank(ranks, speakers_talking(ctx, model, model.forward(ctx, batch.mine, nullptr)));
}

void infer_text(Communicator& ranks, const Model& model, const SharedBatch& batch) {
  DecodeOptions options = decode_options(model);
  options.greedy_steps = std::ranges::max(batch.whole.target_lengths);
  recognize(ranks, model, batch, options);
}

}  // namespace ds::cli
