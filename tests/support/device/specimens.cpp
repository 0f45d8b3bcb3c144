#include "tests/support/device/specimens.h"

#include <nlohmann/json.hpp>

#include "models/registry.h"
#include "tests/support/files.h"

namespace ds::test {
namespace {

constexpr RandomKey kSpecimenKey(21);

std::vector<Specimen> specimens_of(const std::string& architecture, const std::string& folder = "tiny/") {
  const auto variants = nlohmann::ordered_json::parse(read_file(fixture(folder + architecture + ".json")));
  std::vector<Specimen> specimens;
  for (const auto& [variant, settings] : variants.items())
    specimens.push_back({architecture, variant, settings.get<Settings>(), specimens.empty()});
  return specimens;
}

void for_each_in(const std::string& folder, const std::function<void(const Specimen&)>& body) {
  for (const std::string& architecture : architecture_names()) {
    for (const Specimen& specimen : specimens_of(architecture, folder)) {
      SCOPED_TRACE(architecture + " " + specimen.variant);
      body(specimen);
    }
  }
}

}  // namespace

std::unique_ptr<Model> Specimen::declare_model() const {
  const std::unique_ptr<Architecture> made = make_architecture(architecture);
  data::FeatureOptions features{.front_end = &data::kLogMel, .sample_rate = 8000, .mel_bands = 8};
  OptionList list;
  made->describe(list);
  features.describe(list);
  AdapterOptions adapters;
  adapters.describe(list);
  list.apply(settings);

  std::optional<data::Labels> labels;
  const std::string_view text = alphabet;
  if (made->job() == Job::recognition) labels = data::Labels::from_texts({&text, 1}, made->label_scheme());
  auto model = std::make_unique<Model>(*made, features, labels, Settings(), adapters);
  if (adapters.rank > 0) model->parameters().freeze([](const Parameter& p) { return !is_adapter(p.name()); });
  return model;
}

std::unique_ptr<Model> Specimen::make_model(Stream& stream, const std::function<bool(const Parameter&)>& frozen,
                                            Precision precision) const {
  auto model = declare_model();
  if (frozen) model->parameters().freeze(frozen);
  model->parameters().initialise(stream, kSpecimenKey, precision);
  return model;
}

void for_each_specimen(const std::function<void(const Specimen&)>& body) { for_each_in("tiny/", body); }

void for_each_aligned_specimen(const std::function<void(const Specimen&)>& body) { for_each_in("tiny/aligned/", body); }

Specimen first_specimen(const std::string& architecture) { return specimens_of(architecture).front(); }

std::vector<Specimen> recurrent_specimens() {
  const auto changed = [](const std::string& architecture, Settings changes) {
    Specimen specimen = first_specimen(architecture);
    changes.merge(specimen.settings);
    return Specimen{architecture, "recurrent", changes};
  };
  return {changed("deepspeech2", {{"hidden-size", "8"}, {"conv-channels", "2,4"}}),
          changed("eend", {{"model-type", "blstm"}, {"lstm-dropout", "0.1"}, {"use-attractor", "true"}}),
          changed("hybrid", {{"context-residual", "true"}})};
}

Var frame_scores(const NetworkOutput& output) {
  if (output.speaker_logits.defined()) return output.speaker_logits;
  return output.ctc_log_probs.defined() ? output.ctc_log_probs : output.encoded;
}

std::vector<int> made_up_target(const Model& model, int32_t input_frames, RandomKey key) {
  Random random(key);
  if (model.job() == Job::recognition) {
    std::string text;
    const int64_t first = random.below(4);
    for (int i = 0; i < input_frames / 8; ++i) text += static_cast<char>('A' + (first + i) % 4);
    return model.labels().encode(text).value();
  }
  std::vector<int> masks(model.network().output_frames(input_frames));
  int mask = 1;
  for (int& frame : masks) frame = mask = random.below(4) == 0 ? static_cast<int>(random.below(4)) : mask;
  return masks;
}

data::Batch made_up_batch(const Model& model, const Lengths& lengths) {
  data::Batch batch{.frames = lengths};
  for (const int32_t length : lengths) {
    batch.indices.push_back(length);
    const Floats features = random_array(kSpecimenKey / length, {length, model.features().width()}, -2, 2).values;
    batch.features.insert(batch.features.end(), features.begin(), features.end());
    batch.add_target(made_up_target(model, length, kSpecimenKey / "target" / length));
  }
  return batch;
}

}  // namespace ds::test
