#include "engine/infer/recognize.h"

#include "data/text/unicode.h"
#include "engine/decode/greedy.h"

namespace ds {

std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch,
                                   const Targets* targets) {
  Context ctx(stream, Mode::inference);
  const NetworkOutput output = model.forward(ctx, batch, targets);
  const Layout& layout = *output.log_probs.layout();
  std::vector<float> log_probs(output.log_probs.value().size());
  std::vector<float> losses(layout.count());
  output.log_probs.value().download<float>(stream, log_probs);
  if (targets != nullptr) output.losses.value().download<float>(stream, losses);
  stream.wait();

  const data::Labels& labels = model.labels();
  const auto classes = static_cast<size_t>(labels.size());
  std::vector<Recognition> results;
  results.reserve(layout.count());
  for (int32_t i = 0; i < layout.count(); ++i) {
    const auto scores = std::span(log_probs).subspan(layout.offset(i) * classes, layout.length(i) * classes);
    const GreedyPath path = decode_greedy(scores, labels.size(), labels.blank());
    results.push_back({.text = data::normalize_text(labels.decode(path.labels)),
                       .frames = layout.length(i),
                       .blank_frames = path.blank_frames,
                       .loss = losses[i]});
  }
  return results;
}

}  // namespace ds
