#include "tools/bench/workload.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/text/unicode.h"
#include "engine/train/step/freezing.h"
#include "models/registry.h"
#include "tools/bench/inference.h"

namespace ds::cli {
namespace {

constexpr int kSpeakers = 2;

Workload deepspeech2(std::string name, Settings settings) {
  return {.name = std::move(name),
          .architecture = "deepspeech2",
          .settings = std::move(settings),
          .alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'",
          .lr = 3e-4};
}

Workload transformer() {
  return {.name = "transformer",
          .architecture = "transformer",
          .settings = {{"num-layers", "4"}, {"num-heads", "8"}, {"dim-inner", "2048"}, {"label-smoothing", "0.1"}},
          .alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'-",
          .optimizer = {.kind = OptimizerKind::adam},
          .lr = 1e-4,
          .defaults = {{"dropout", "0.1"}}};
}

Workload eend() {
  return {.name = "eend",
          .architecture = "eend",
          .settings = {{"transformer-encoder-n-layers", "4"}, {"num-speakers", std::to_string(kSpeakers)}},
          .features = {{"features", "eend"}, {"sample-rate", "8000"}, {"context-size", "7"}, {"subsampling", "10"}},
          .optimizer = {.kind = OptimizerKind::adam, .max_norm = 5},
          .lr = 1e-4,
          .defaults = {{"dropout", "0.1"}, {"lengths", "500,500,500,500,500,500,500,500"}},
          .dropout_options = {"transformer-encoder-dropout"},
          .exercise = kDiarizing};
}

// Layer drop is off, so that every step does the same work.
Workload wav2vec2_base() {
  return {.name = "wav2vec2-base",
          .architecture = "wav2vec2",
          .settings = {{"freeze-feature-encoder", "true"}, {"layerdrop", "0"}},
          .features = {{"features", "waveform"}},
          .alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'-.,",
          .optimizer = {.kind = OptimizerKind::adamw, .max_norm = 1},
          .lr = 1e-5,
          .defaults = {{"dropout", "0.1"}},
          .dropout_options = {"hidden-dropout", "attention-dropout", "activation-dropout", "final-dropout"}};
}

Workload conformer() {
  return {.name = "conformer",
          .architecture = "conformer",
          .features = {{"features", "nemo-mel"}, {"mel-bands", "80"}},
          .alphabet = "ABCDEFGHIJKLM NOPQRSTUVWXYZ'-.,",
          .optimizer = {.kind = OptimizerKind::adamw, .max_norm = 1},
          .lr = 1e-5,
          .defaults = {{"dropout", "0.1"}},
          .dropout_options = {"dropout", "attention-dropout", "activation-dropout"}};
}

// Private-use characters.
std::string stand_in_subwords(char32_t count) {
  std::string alphabet;
  for (char32_t subword = 0; subword < count; ++subword) alphabet += data::to_utf8(U'\U000F0000' + subword);
  return alphabet;
}

// Parakeet-CTC 0.6 B. 12 subwords would barely fit a second's 12.5 frames.
Workload fastconformer() {
  Workload large = conformer();
  large.name = "fastconformer";
  large.settings = {{"hidden-size", "1024"},       {"num-hidden-layers", "24"}, {"num-attention-heads", "8"},
                    {"intermediate-size", "4096"}, {"conv-kernel-size", "9"},   {"subsampling-factor", "8"}};
  large.alphabet = stand_in_subwords(1024);
  large.labels_per_second = 4;
  return large;
}

// TDT on such an encoder, with a prediction network of so many layers.
Workload with_tdt_head(Workload workload, std::string name, int width, int layers) {
  workload.name = std::move(name);
  workload.architecture = "transducer";
  workload.settings.insert({{"decoder-hidden-size", std::to_string(width)},
                            {"num-decoder-layers", std::to_string(layers)},
                            {"decoder-dropout", "0"}});
  return workload;
}

Workload parakeet_tdt() {
  Workload large = with_tdt_head(fastconformer(), "parakeet-tdt", 640, 2);
  large.alphabet = stand_in_subwords(8192);
  large.labels_per_second = 6;
  return large;
}

Workload whisper(const std::string& size, int width, int layers) {
  Workload workload{.name = "whisper-" + size,
                    .architecture = "whisper",
                    .settings = {{"d-model", std::to_string(width)}},
                    .features = {{"features", "whisper-mel"}, {"mel-bands", "80"}},
                    .alphabet = stand_in_subwords(51862),
                    .labels_per_second = 4,
                    .optimizer = {.kind = OptimizerKind::adamw, .max_norm = 1},
                    .lr = 1e-5};
  for (const std::string side : {"encoder", "decoder"}) {
    workload.settings.insert({{side + "-layers", std::to_string(layers)},
                              {side + "-attention-heads", std::to_string(width / 64)},
                              {side + "-ffn-dim", std::to_string(4 * width)}});
  }
  return workload;
}

int frames_per_second(const Model& model) {
  return static_cast<int>(std::lround(1 / model.features().frame_seconds()));
}

std::vector<int> random_speakers(const Workload& /*workload*/, const Model& /*model*/, int frames, Random& random) {
  std::vector<int> masks(frames);
  for (int& mask : masks) mask = static_cast<int>(random.below(1 << kSpeakers));
  return masks;
}

std::vector<int> random_labels(const Workload& workload, const Model& model, int frames, Random& random) {
  // The special symbols come first.
  const data::Labels& labels = model.labels();
  const int first = std::max({labels.blank(), labels.start(), labels.end()}) + 1;
  std::vector<int> target(
      std::max<int64_t>(1, int64_t{frames} * workload.labels_per_second / frames_per_second(model)));
  for (int& label : target) label = first + static_cast<int>(random.below(labels.size() - first));
  return target;
}

}  // namespace

const Exercise kTranscribing = {random_labels, infer_text};
const Exercise kDiarizing = {random_speakers, infer_speakers};

std::vector<Workload> workloads() {
  return {deepspeech2("ds2-gru", {}),
          deepspeech2("ds2-lstm", {{"rnn-type", "lstm"}}),
          deepspeech2("ds2-small", {{"hidden-layers", "3"}, {"hidden-size", "256"}}),
          transformer(),
          eend(),
          wav2vec2_base(),
          conformer(),
          fastconformer(),
          with_tdt_head(conformer(), "transducer", 320, 1),
          parakeet_tdt(),
          whisper("base", 512, 6),
          whisper("small", 768, 12)};
}

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const Workload& workload : workloads()) names.push_back(workload.name);
  return names;
}

std::unique_ptr<Model> make_model(const Workload& workload, double dropout, const AdapterOptions& adapters) {
  const std::unique_ptr<Architecture> architecture = make_architecture(workload.architecture);
  Settings settings = workload.settings;
  for (const std::string& name : workload.dropout_options) settings[name] = fmt::format("{}", dropout);
  apply_settings(*architecture, settings);
  data::FeatureOptions features;
  apply_settings(features, workload.features);
  const std::string_view alphabet = workload.alphabet;
  std::optional<data::Labels> labels;
  if (architecture->takes_labels()) labels = data::Labels::from_texts({&alphabet, 1}, architecture->label_scheme());
  auto model = std::make_unique<Model>(*architecture, features, std::move(labels), Settings(), adapters);
  if (adapters.rank > 0) freeze_all_but_adapters(*model, [](const Parameter& /*any*/) { return true; });
  return model;
}

data::Batch synthetic_batch(const Workload& workload, const Model& model, const std::vector<int>& lengths,
                            RandomKey key) {
  Random random(key);
  const bool takes_samples = model.features().options().front_end->gives_samples;
  data::Batch batch;
  for (const int length : lengths) {
    const int frames = batch.frames.emplace_back(takes_samples ? length * (frames_per_second(model) / 100) : length);
    batch.indices.push_back(std::ssize(batch.indices));
    batch.audio_seconds += static_cast<double>(frames) / frames_per_second(model);
    for (int64_t i = 0; i < int64_t{frames} * model.features().width(); ++i) {
      batch.features.push_back(static_cast<float>(std::numbers::sqrt3 * random.uniform(-1, 1)));  // of variance 1
    }
    batch.add_target(workload.exercise.random_target(workload, model, frames, random));
  }
  return batch;
}

}  // namespace ds::cli
