#include "tools/bench/workload.h"

#include <algorithm>
#include <numbers>

#include "models/registry.h"

namespace ds::cli {
namespace {

constexpr int kFramesPerSecond = 100;
constexpr int kLabelsPerSecond = 12;

struct Workload {
  std::string name, architecture;
  Settings settings;
};

std::vector<Workload> workloads() {
  return {{"ds2-gru", "deepspeech2", {}},
          {"ds2-lstm", "deepspeech2", {{"rnn-type", "lstm"}}},
          {"ds2-small", "deepspeech2", {{"hidden-layers", "3"}, {"hidden-size", "256"}}}};
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  return names;
}

std::unique_ptr<Model> make_workload(size_t index, double dropout) {
  Workload workload = workloads().at(index);
  workload.settings["dropout"] = fmt::format("{}", dropout);
  const std::unique_ptr<Architecture> architecture = make_architecture(workload.architecture);
  apply_settings(*architecture, workload.settings);
  const std::string_view alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'";
  return std::make_unique<Model>(*architecture, data::FeatureOptions(), data::Labels::from_texts({&alphabet, 1}));
}

data::Batch synthetic_batch(const Model& model, const std::vector<int>& lengths, RandomKey key) {
  Random random(key);
  data::Batch batch{.frames = lengths};
  for (const int frames : lengths) {
    batch.indices.push_back(std::ssize(batch.indices));
    batch.audio_seconds += static_cast<double>(frames) / kFramesPerSecond;
    for (int64_t i = 0; i < int64_t{frames} * model.features().width(); ++i) {
      batch.features.push_back(static_cast<float>(std::numbers::sqrt3 * random.uniform(-1, 1)));  // of variance 1
    }
    const int labels = std::max(1, frames * kLabelsPerSecond / kFramesPerSecond);
    batch.target_lengths.push_back(labels);
    for (int i = 0; i < labels; ++i)
      batch.targets.push_back(1 + static_cast<int>(random.below(model.labels().size() - 1)));
  }
  return batch;
}

}  // namespace ds::cli
