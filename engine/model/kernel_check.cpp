#include "engine/model/kernel_check.h"

#include "common/profile.h"
#include "engine/model/op_comparison.h"

namespace ds {
namespace {

// For a diarizer it means that one speaker talks.
int ordinary_label(const Model& model) {
  if (!model.has_labels()) return 1;
  const data::Labels& labels = model.labels();
  int label = labels.size() - 1;
  while (label > 0 && (label == labels.blank() || label == labels.start() || label == labels.end())) --label;
  return label;
}

// The shortest utterance of at least so many output frames that can be trained on, with the longest target that it can
// have. Its values do not matter, since each op is checked on others.
void add_utterance(const Model& model, int32_t output_frames, data::Batch& batch) {
  constexpr int32_t kMostOutputFrames = 4096;
  const Network& network = model.network();
  for (int32_t frames = 1, wanted = output_frames; wanted <= kMostOutputFrames; wanted *= 2) {
    while (network.window_frames() == 0 && network.output_frames(frames) < wanted) ++frames;
    for (std::vector<int> target(wanted, ordinary_label(model)); !target.empty(); target.pop_back()) {
      if (!network.why_unfit(frames, target).empty()) continue;
      batch.frames.push_back(frames);
      batch.features.resize(batch.features.size() + static_cast<size_t>(frames) * model.features().width());
      return batch.add_target(target);
    }
  }
}

}  // namespace

KernelCheck check_kernels(Stream& stream, const Model& model, Mode mode) {
  const profile::Span span("check the GPU's kernels");
  data::Batch batch;
  std::vector<RandomKey> keys;
  // One ends inside a tile of 64 rows, one just past a tile, and one is as short as can be.
  for (const int32_t output_frames : {19, 67, 1}) add_utterance(model, output_frames, batch);
  while (keys.size() < batch.frames.size()) keys.emplace_back(keys.size());
  const Targets targets = targets_of(batch);

  stream.wait();
  const std::unique_ptr<Stream> own = kernels::open_stream(stream.device(), {});
  own->use_kernels_of(stream);
  OpComparison comparison;
  const auto run_model = [&] {
    for (const Mode pass : {Mode::training, Mode::inference}) {
      if (pass == Mode::training && mode == Mode::inference) continue;
      Context ctx = model.context(*own, pass, keys);
      ctx.offer_ops_to(comparison);
      const NetworkOutput output = model.forward(ctx, batch, &targets);
      if (pass == Mode::inference) model.network().warm_up(ctx, output);
      own->wait();
    }
  };
  run_model();
  const bool met_recurrence = comparison.has_met("rnn");
  // So small a batch goes by steps, and a large one will go to cuDNN.
  if (met_recurrence && own->has_fast_kernels() && own->rnn_method() == kernels::RnnMethod::automatic) {
    own->use_rnn_method(kernels::RnnMethod::cudnn);
    run_model();
  }
  return {.met_recurrence = met_recurrence, .slow_paths = {own->slow_paths().begin(), own->slow_paths().end()}};
}

}  // namespace ds
