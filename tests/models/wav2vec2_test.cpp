// wav2vec 2.0 against transformers, through the folders that tests/fixtures/hugging_face/make_wav2vec2.py saved.
#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include "data/text/unicode.h"
#include "engine/infer/recognize.h"
#include "engine/io/safetensors.h"
#include "engine/model/model_file.h"
#include "engine/nn/layer_drop.h"
#include "engine/ops/elementwise.h"
#include "models/import/hugging_face_folder.h"
#include "models/open/hugging_face.h"
#include "models/open/open_model.h"
#include "models/wav2vec2/feature_encoder.h"
#include "models/wav2vec2/time_mask.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/stored.h"

namespace ds::test::wav2vec2_test {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

constexpr RandomKey kKey(8);
constexpr int kUtterances = 3;

fs::path saved(const std::string& variant) { return fixture("hugging_face/wav2vec2-" + variant); }

data::Batch reference_batch(const Model& model, const SafetensorsFile& reference) {
  data::Batch batch;
  for (int i = 0; i < kUtterances; ++i) {
    const Floats features = model.features()(reference.read(fmt::format("{}.samples", i)));
    batch.indices.push_back(i);
    batch.frames.push_back(static_cast<int>(features.size()));
    batch.features.insert(batch.features.end(), features.begin(), features.end());
    batch.add_target(model.labels().encode(reference.metadata().at(fmt::format("{}.target", i))).value());
  }
  return batch;
}

Floats log_probs(Stream& stream, const Model& model, const data::Batch& batch) {
  Context ctx(stream, Mode::inference);
  return model.forward(ctx, batch, nullptr).ctc_log_probs.value().to_host(stream);
}

void expect_infers_as_transformers(Stream& stream, const Model& model, const std::string& variant) {
  const SafetensorsFile reference(saved(variant) += ".safetensors");
  const data::Batch batch = reference_batch(model, reference);
  const std::vector<Recognition> results = recognize(stream, model, batch, decode_options(model));
  Doubles expected;
  for (int i = 0; i < kUtterances; ++i) {
    for (const float value : reference.read(fmt::format("{}.log_probs", i))) expected.push_back(value);
    EXPECT_EQ(results[i].texts.front(), data::normalize_text(reference.metadata().at(fmt::format("{}.transcript", i))));
  }
  EXPECT_TRUE(within(log_probs(stream, model, batch), expected, 2e-5));
}

TEST_P(OnEachDevice, P7Wav2Vec2InfersAsTransformers) {
  for (const std::string variant : {"base", "large"})
    expect_infers_as_transformers(stream(), *open_model(saved(variant), stream()), variant);
}

TEST_P(OnEachDevice, P7Wav2Vec2TrainsAsTransformers) {
  for (const std::string variant : {"base", "large"}) {
    const SafetensorsFile reference(saved(variant) += ".safetensors");
    for (const std::string frozen : {"false", "true"}) {
      SCOPED_TRACE(fmt::format("{}, frozen {}", variant, frozen));
      const auto model = open_model(saved(variant), stream(), {.given = {{"freeze-feature-encoder", frozen}}});
      SoloCommunicator alone(stream());
      WholeBatchStep step(alone, *model, {});
      EXPECT_NEAR(step(reference_batch(*model, reference), 0, kKey).loss, reference.read("loss")[0], 1e-4);
      for (const Parameter& parameter : model->parameters().all()) {
        EXPECT_EQ(parameter.frozen(), frozen == "true" && parameter.name().starts_with("wav2vec2.feature_extractor"));
        if (parameter.frozen() || parameter.name() == "wav2vec2.masked_spec_embed") continue;
        EXPECT_TRUE(close(parameter.var().gradient().sum().to_host(stream()),
                          widen(reference.read("grad." + parameter.name())), 1e-4))
            << parameter.name();
      }
    }
  }
}

// With channels in whole units, for which a GPU has its fastest kernels.
Specimen on_waveforms(const std::string& norm) {
  Specimen specimen = first_specimen("wav2vec2");
  const Settings changes = {{"features", "waveform"}, {"conv-dim", "8,16,8"}, {"conv-kernel", "10,3,2"},
                            {"conv-stride", "5,2,2"}, {"conv-bias", "true"},  {"feat-extract-norm", norm}};
  for (const auto& [name, value] : changes) specimen.settings[name] = value;
  return specimen;
}

Floats feature_encoder_gradients(Stream& stream, const Specimen& specimen, Precision precision) {
  const auto model = specimen.make_model(stream, nullptr, precision);
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, *model, {});
  if (step.loss_scale()) step.loss_scale()->factor = 1;
  data::Batch batch = made_up_batch(*model, {400, 333, 261});
  batch.targets.clear();
  batch.target_lengths.clear();
  for (int i = 0; i < kUtterances; ++i) batch.add_target(std::vector{1, 2});
  step(batch, 0, kKey);
  Floats all;
  for (const Parameter& parameter : model->parameters().all()) {
    if (parameter.name().find("feature_extractor") == std::string::npos) continue;
    for (const float value : parameter.var().gradient().sum().to_host(stream)) all.push_back(value);
  }
  return all;
}

TEST_P(OnEachGpu, Wav2Vec2sFeatureEncoderTrainsAsOnTheCpu) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  for (const std::string norm : {"group", "layer"}) {
    SCOPED_TRACE(norm);
    const Doubles expected = widen(feature_encoder_gradients(*cpu, on_waveforms(norm), Precision::fp32));
    ASSERT_GT(l2_norm(expected), 0);
    for (const Precision precision : {Precision::fp32, Precision::fp16}) {
      EXPECT_TRUE(close_in_norm(widen(feature_encoder_gradients(stream(), on_waveforms(norm), precision)), expected,
                                precision == Precision::fp32 ? 1e-4 : 0.03));
    }
  }
}

// A GPU convolves the batch as one sequence.
TEST_P(OnEachGpu, P4Wav2Vec2sFeatureEncoderKeepsUtterancesApart) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  for (const auto norm : {Wav2Vec2::ConvNorm::group, Wav2Vec2::ConvNorm::layer}) {
    Wav2Vec2 options;
    options.conv_dim = {8, 16, 8};
    options.conv_kernel = {10, 3, 2};
    options.conv_stride = {5, 2, 2};
    options.conv_norm = norm;
    Sequences samples = random_sequences(kKey, {129, 0, 200, 1, 63, 140, 65, 64, 3}, 1);
    std::fill_n(samples.frames.values.begin() + 129, 200, std::numeric_limits<float>::quiet_NaN());
    const auto frames = [&](Stream& on, Precision precision) {
      ParameterStore store;
      const wav2vec2::FeatureEncoder encoder(Scope(store), options, 1);
      store.initialise(on, kKey);
      Context ctx(on, Mode::inference, {}, precision);
      return floats_of(on, encoder(ctx, samples.on(on)).value());
    };
    const Doubles expected = widen(frames(*cpu, Precision::fp32));
    EXPECT_TRUE(close(frames(stream(), Precision::fp32), expected, kRounding));
    EXPECT_TRUE(close(frames(stream(), Precision::fp16), expected, 0.01));
  }
}

// The feature encoder then takes the batch in several parts.
TEST_P(OnEachDevice, P4LargeWav2Vec2GivesMinutesOfSamplesTheSameAsOneUtteranceAtATime) {
  Specimen specimen = first_specimen("wav2vec2");
  specimen.settings["features"] = "waveform";
  specimen.settings["conv-stride"] = "100,10";
  const auto model = specimen.make_model(stream());
  Lengths lengths = {300000, 100000, 0, 150000, 20000};
  for (int32_t& length : lengths) length *= device().is_cuda() ? 8 : 1;  // its parts are that much larger
  Floats alone;
  for (const int32_t length : lengths) {
    for (const float value : log_probs(stream(), *model, made_up_batch(*model, {length}))) alone.push_back(value);
  }
  EXPECT_TRUE(same_result(device(), log_probs(stream(), *model, made_up_batch(*model, lengths)), alone));
}

class Wav2Vec2Training : public ::testing::Test {
 protected:
  static std::vector<RandomKey> keys(int count) {
    std::vector<RandomKey> all;
    all.reserve(count);
    for (int i = 0; i < count; ++i) all.push_back(kKey / i);
    return all;
  }

  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  ParameterStore store;
};

TEST_F(Wav2Vec2Training, TimeMasksAreDistinctFitTheirUtteranceAndHaveTheRightNumberOnAverage) {
  const wav2vec2::TimeMask mask{Scope(store), Wav2Vec2()};
  double masks = 0;
  for (int frames = 0; frames < 400; ++frames) {
    const std::vector<int32_t> starts = mask.draw_starts(frames, kKey / frames);
    EXPECT_EQ(std::set(starts.begin(), starts.end()).size(), std::min(2, frames / 10));
    for (const int32_t start : starts) EXPECT_TRUE(start >= 0 && start + 10 <= frames);
    masks += static_cast<double>(mask.draw_starts(650, kKey / frames).size()) / 400;
  }
  EXPECT_NEAR(masks, 3.25, 0.07);
}

TEST_F(Wav2Vec2Training, ATimeMaskPutsTheLearnedVectorInItsSpans) {
  Wav2Vec2 options;
  options.hidden_size = 1;
  const wav2vec2::TimeMask mask(Scope(store), options);
  store.load(*stream, from_floats([](const Parameter&) { return Floats{7}; }));
  const Sequences x = random_sequences(kKey, {5, 60}, 1);
  Floats expected = x.frames.values;
  for (const int32_t start : mask.draw_starts(60, kKey / 1 / "masked_spec_embed"))
    std::fill_n(expected.begin() + 5 + start, 10, 7.0F);
  Context training(*stream, Mode::training, keys(2)), inference(*stream, Mode::inference);
  EXPECT_EQ(mask(training, x.on(*stream)).value().to_host(*stream), expected);
  EXPECT_EQ(mask(inference, x.on(*stream)).value().to_host(*stream), x.frames.values);
}

TEST_F(Wav2Vec2Training, LayerDropSkipsWholeUtterancesAtItsRate) {
  constexpr int kCount = 1000;
  const Var ones = Sequences{Lengths(kCount, 2), {{2 * kCount, 1}, Floats(size_t{2} * kCount, 1)}}.on(*stream);
  const auto run = [&](Mode mode) {
    Context ctx(*stream, mode, keys(kCount));
    const Context::Block triple = [](Context& c, const Var& x) { return affine(c, x, 3); };
    return LayerDrop(Scope(store), 0.25)(ctx, ones, triple).value().to_host(*stream);
  };
  const Floats y = run(Mode::training);
  for (size_t i = 0; i < y.size(); i += 2) EXPECT_EQ(y[i], y[i + 1]);
  EXPECT_NEAR(static_cast<double>(std::count(y.begin(), y.end(), 1.0F)) / 2, 250, 40);
  EXPECT_THAT(run(Mode::inference), ::testing::Each(3.0F));
}

class HuggingFace : public ::testing::Test {
 protected:
  fs::path copy_of(const std::string& variant) {
    name = fmt::format("copy{}/", ++copies);
    fs::copy(saved(variant), dir / name);
    return dir / name;
  }
  // In the latest copy.
  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = read_file(dir / (name + file));
    dir.write(name + file, text.replace(text.find(from), from.size(), to));
  }
  void replace_weights(const StoredTensors& tensors) const {
    std::vector<NamedTensor> named;
    for (const auto& [key, tensor] : tensors) named.push_back({key, tensor});
    write_safetensors(dir / (name + "model.safetensors"), {}, named);
  }
  std::unique_ptr<Model> open(const fs::path& location) {
    return open_model(location, *stream, {.warn = [this](const std::string& text) { warnings.push_back(text); }});
  }
  std::string refusal(const fs::path& location) {
    return error_of([&] { open(location); });
  }

  std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  TempDir dir;
  std::string name;
  int copies = 0;
  std::vector<std::string> warnings;
};

TEST_F(HuggingFace, TheVocabularyKeepsItsIdsWithTheDelimiterAsTheSpace) {
  const data::Labels labels = open(saved("large"))->labels();
  EXPECT_THAT(labels.symbols(), ElementsAre("'", "A", "B", "C", "<space>", "<unk>", "[PAD]", "<s>", "</s>"));
  EXPECT_EQ(labels.blank(), 6);
  EXPECT_EQ(open(saved("base") / "pytorch_model.bin")->labels().unknown(), 3);
  EXPECT_THAT(warnings, ElementsAre());

  const fs::path folder = copy_of("base");
  dir.write(name + "tokenizer_config.json",
            R"({"do_lower_case": true, "target_lang": "eng", "pad_token": {"content": "_"}})");
  dir.write(name + "vocab.json", R"({"deu": {}, "eng": {"A": 0, "_": 1, "|": 2, " ": 3, "É": 5, "Z": 9}})");
  const data::Labels odd = open(folder)->labels();
  EXPECT_THAT(odd.symbols(),
              ElementsAre("a", "_", "<space>", "<unused3>", "<unused4>", "é", "<unused6>", "<unused7>", "<unused8>"));
  EXPECT_EQ(odd.blank(), 1);
  EXPECT_THAT(warnings, ElementsAre(Mentions("pad_token_id", "blank")));
}

TEST_F(HuggingFace, P6AnUnsupportedConfigIsNamed) {
  const std::vector<std::array<std::string, 3>> changes = {{"add_adapter", "false", "true"},
                                                           {"adapter_attn_dim", "null", "16"},
                                                           {"hidden_act", "\"gelu\"", "\"swish\""},
                                                           {"layer_norm_eps", "1e-05", "1e-12"},
                                                           {"feat_extract_norm", "\"group\"", "\"batch\""},
                                                           {"hidden_size", "12", "1000000000"},
                                                           {"model_type", "\"wav2vec2\"", "\"speech_to_text\""}};
  for (const auto& [key, from, to] : changes) {
    const fs::path folder = copy_of("base");
    edit("config.json", fmt::format("\"{}\": {}", key, from), fmt::format("\"{}\": {}", key, to));
    EXPECT_THAT(refusal(folder), Mentions("config.json", key));
  }
  dir.write(name + "config.json", "{\"model_type\": " + std::string(100000, '['));
  EXPECT_THAT(refusal(dir / name), Mentions("config.json", "nested"));
}

TEST_F(HuggingFace, P6AMissingTensorOrFileIsNamed) {
  StoredTensors tensors = HuggingFaceFolder(saved("base")).tensors();
  tensors.erase("wav2vec2.encoder.layers.1.attention.k_proj.weight");
  fs::path folder = copy_of("base");
  replace_weights(tensors);
  EXPECT_THAT(refusal(folder), Mentions("Missing: wav2vec2.encoder.layers.1.attention.k_proj.weight"));

  for (const std::string file : {"vocab.json", "model-00002-of-00002.safetensors", "model.safetensors.index.json"}) {
    folder = copy_of("large");
    fs::resize_file(folder / file, fs::file_size(folder / file) / 2);
    EXPECT_THAT(refusal(folder), Mentions(file));
    fs::remove(folder / file);
    EXPECT_THAT(refusal(folder), Mentions(file));
  }
}

TEST_F(HuggingFace, AModelWithNoHeadHasItsWeightsButCannotTranscribe) {
  StoredTensors tensors = HuggingFaceFolder(saved("large")).tensors();
  tensors["quantizer.codevectors"] = tensors.at("lm_head.weight");
  drop_prefix(tensors, "lm_head.");
  rename_prefix(tensors, "wav2vec2.", "");
  const fs::path folder = copy_of("large");
  replace_weights(tensors);
  const auto bare = open(folder), whole = open(saved("large"));
  for (size_t i = 0; i < whole->parameters().all().size() - 2; ++i) {
    EXPECT_EQ(bare->parameters().all()[i].var().value().to_host(*stream),
              whole->parameters().all()[i].var().value().to_host(*stream));
  }
  EXPECT_THAT(error_of([&] { bare->labels(); }), Mentions("--finetune-from"));
  save_model(dir / "bare.safetensors", *bare, *stream);  // as a run keeps its starting model
  EXPECT_FALSE(open(dir / "bare.safetensors")->has_labels());
}

TEST_F(HuggingFace, P7AnExportedFolderIsTheSameModel) {
  for (const std::string variant : {"base", "large"}) {
    const auto model = open(saved(variant));
    export_hugging_face(*model, *stream, dir / variant);
    const auto again = open(dir / variant);
    EXPECT_EQ(again->architecture_settings(), model->architecture_settings());
    expect_infers_as_transformers(*stream, *again, variant);
  }
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(HuggingFace, P6ExportRefusesWhatTransformersCouldNotLoad) {
  const auto refused = [&](const Model& model, const fs::path& folder) {
    return error_of([&] { export_hugging_face(model, *stream, folder); });
  };
  EXPECT_THAT(refused(*first_specimen("deepspeech2").make_model(*stream), dir / "out"), Mentions("deepspeech2"));
  EXPECT_THAT(refused(*first_specimen("wav2vec2").make_model(*stream), dir / "out"), Mentions("plain samples"));
  EXPECT_FALSE(fs::exists(dir / "out"));
  EXPECT_THAT(refused(*open(saved("base")), copy_of("large")), Mentions("already holds"));
}

}  // namespace
}  // namespace ds::test::wav2vec2_test
