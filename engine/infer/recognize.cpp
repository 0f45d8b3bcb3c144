#include "engine/infer/recognize.h"

#include <algorithm>
#include <cmath>

#include "data/text/unicode.h"
#include "engine/decode/greedy.h"

namespace ds {

GatheredOutput infer(Communicator& ranks, const Model& model, const SharedBatch& batch, const Targets* targets) {
  Context ctx(ranks.stream(), Mode::inference);
  return gather_output(ranks, model.network(), batch, model.forward(ctx, batch.mine, targets));
}

std::vector<Recognition> recognize(Communicator& ranks, const Model& model, const SharedBatch& batch,
                                   const Targets* targets) {
  const GatheredOutput output = infer(ranks, model, batch, targets);
  const data::Labels& labels = model.labels();
  std::vector<Recognition> results;
  results.reserve(output.lengths.size());
  for (size_t i = 0; i < output.lengths.size(); ++i) {
    const std::span<const float> scores = output.utterance(i);
    const GreedyPath path = decode_greedy(scores, labels.size(), labels.blank());
    results.push_back({.text = data::normalize_text(labels.decode(path.labels)),
                       .frames = output.lengths[i],
                       .blank_frames = path.blank_frames,
                       .finite = std::none_of(scores.begin(), scores.end(), [](float x) { return std::isnan(x); }),
                       .loss = output.losses[i]});
  }
  return results;
}

std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch) {
  SoloCommunicator alone(stream);
  return recognize(alone, model, share_batch(alone, batch));
}

}  // namespace ds
