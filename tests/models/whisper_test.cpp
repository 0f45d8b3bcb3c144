// Whisper and LoRA against transformers and peft, through the folders that tests/fixtures/whisper/make_whisper.py
// saved.
#include <algorithm>
#include <fstream>

#include "data/text/byte_pairs.h"
#include "data/text/unicode.h"
#include "data/text/words.h"
#include "engine/infer/recognize.h"
#include "engine/model/model_file.h"
#include "models/import/pytorch/torch_file.h"
#include "models/open/hugging_face.h"
#include "models/open/open_model.h"
#include "models/open/peft.h"
#include "models/registry.h"
#include "models/whisper/token_times.h"
#include "models/whisper/window_search.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"

namespace ds::test::whisper_test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

fs::path saved(const std::string& name) { return fixture("whisper/" + name); }

void change_json(const fs::path& file, const json& changes) {
  json content = json::parse(read_file(file));
  content.update(changes);
  std::ofstream(file) << content.dump();
}

fs::path adapter_in(const TempDir& dir, const json& changes = json::object()) {
  fs::copy(saved("adapter"), dir / "adapter", fs::copy_options::overwrite_existing | fs::copy_options::recursive);
  change_json(dir / "adapter/adapter_config.json", {{"base_model_name_or_path", saved("model")}});
  change_json(dir / "adapter/adapter_config.json", changes);
  return dir / "adapter";
}

data::Batch batch_from_samples(const Model& model, const Golden& golden) {
  data::Batch batch;
  for (int i = 0; i < kGoldenUtterances; ++i) {
    const Floats features = model.features()(golden.tensors.read(fmt::format("{}.samples", i)));
    append(batch.features, features);
    batch.frames.push_back(static_cast<int>(features.size() / model.features().width()));
  }
  return batch;
}

void expect_infers_as_transformers(Stream& stream, const Model& model, const Golden& golden) {
  Context ctx(stream, Mode::inference);
  const data::Batch batch = batch_from_samples(model, golden);
  EXPECT_TRUE(within(model.forward(ctx, batch, nullptr).encoded.value().to_host(stream), golden.values("encoded"),
                     golden.tolerance("outputs_max_abs")));
  for (const json& search : golden.facts.at("searches")) {
    Settings settings = search.at("options");
    settings["fallback"] = "false";
    const Recognition found = recognize(stream, model, batch, decode_options(model, settings)).front();
    std::vector<int32_t> first = found.symbols.front();
    first.resize(std::min(first.size(), search.at("ids").size()));
    EXPECT_EQ(json(first), search.at("ids")) << search.at("options");
    EXPECT_EQ(json(found.language.code), search.at("language"));
  }
}

// The published model with the adapters of the fixture beside its weights, as a run has them.
std::unique_ptr<Model> with_unmerged_adapters(Stream& stream) {
  ForeignModel base = import_hugging_face(saved("model"));
  StoredTensors adapters = read_tensors(saved("adapter/adapter_model.safetensors"));
  rename_prefix(adapters, "base_model.model.", "");
  base.tensors.merge(adapters);
  const auto architecture = make_architecture("whisper");
  apply_settings(*architecture, base.architecture_settings);
  const data::FeatureOptions features{.front_end = &data::kWhisperMel, .mel_bands = 16};
  auto model = std::make_unique<Model>(*architecture, features, data::Labels(base.labels.value()), Settings(),
                                       AdapterOptions{3, 5, saved("model")});
  model->parameters().freeze([](const Parameter& parameter) { return !is_adapter(parameter.name()); });
  model->parameters().load(stream, [&](const Parameter& parameter) { return base.tensors.at(parameter.name()); });
  return model;
}

TEST_P(OnEachDevice, P7WhisperInfersAndSearchesAsTransformers) {
  expect_infers_as_transformers(stream(), *open_model(saved("model"), stream()), Golden(saved("model")));
}

TEST_P(OnEachDevice, P7WhisperTrainsAsTransformers) {
  expect_one_step_matches(stream(), *open_model(saved("model"), stream()), Golden(saved("model")));
}

TEST_P(OnEachDevice, P7AdaptersTrainAndInferAsPefts) {
  const Golden golden(saved("adapter"));
  expect_infers_as_transformers(stream(), *with_unmerged_adapters(stream()), golden);
  expect_one_step_matches(stream(), *with_unmerged_adapters(stream()), golden);
}

class TinyWhisper : public ::testing::Test {
 protected:
  std::string refusal(const fs::path& folder) const {
    return error_of([&] { open_model(folder, *cpu); });
  }

  TempDir dir;
  std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {});
  std::unique_ptr<Model> model = open_model(saved("model"), *cpu);
  const Golden golden{saved("model")};
};

TEST_F(TinyWhisper, ItsFeaturesAreThoseOfAPaddedClipUpToTheLastOneThatDiffers) {
  for (int i = 0; i < kGoldenUtterances; ++i) {
    Floats found = model->features()(golden.tensors.read(fmt::format("{}.samples", i)));
    const Doubles expected = golden.values(fmt::format("train.{}.features", i));
    while (found.size() < expected.size()) found.push_back(found[found.size() - 16]);
    EXPECT_TRUE(within(found, expected, 1e-4)) << i;
  }
}

TEST_F(TinyWhisper, SpellsAsTransformersAndKeepsEachWordWhole) {
  const data::Labels& labels = model->labels();
  std::vector<data::Unit> units;
  units.reserve(labels.size());
  for (int id = 0; id < labels.size(); ++id) units.push_back({labels.symbols()[id], id});
  const data::BytePairs pairs(labels.spec().tokenizer, units);
  for (const auto& [text, ids] : golden.facts.at("spellings").items()) {
    EXPECT_EQ(json(pairs.encode(text)), ids);
    EXPECT_EQ(labels.decode(pairs.encode(text)), text);
  }
  std::vector<int> ids = labels.encode("Привет 世界").value();
  std::vector<std::string> words;
  for (const data::SpeltWord& word : data::words_of(labels, ids)) words.push_back(word.text);
  EXPECT_THAT(words, ::testing::ElementsAre("Привет", "世", "界"));
  ids.pop_back();
  EXPECT_EQ(labels.decode(ids), " Привет 世\uFFFD");
}

TEST_F(TinyWhisper, IsTheSameModelInItsOwnFileInAnExportAndWithOnlyTheOlderTokenizerFiles) {
  save_model(dir / "own.safetensors", *model, *cpu);
  export_hugging_face(*open_model(dir / "own.safetensors", *cpu), *cpu, dir / "out");
  for (int round = 0; round < 2; ++round) {
    const auto again = open_model(dir / "out", *cpu);
    expect_infers_as_transformers(*cpu, *again, golden);
    EXPECT_EQ(again->architecture_settings(), model->architecture_settings());
    EXPECT_EQ(again->labels().symbols(), model->labels().symbols());
    EXPECT_EQ(again->labels().spec().tokenizer, model->labels().spec().tokenizer);
    fs::remove(dir / "out/tokenizer.json");
  }
  fs::remove(dir / "out/merges.txt");
  EXPECT_THAT(refusal(dir / "out"), Mentions("tokenizer.json", "processor"));
}

TEST_F(TinyWhisper, AdaptersAreMergedOnLoadingFromPeftsFolderFromOurFileAndFromOurExport) {
  save_model(dir / "own.safetensors", *with_unmerged_adapters(*cpu), *cpu);
  export_peft(dir / "own.safetensors", dir / "out");
  for (const fs::path& location : {adapter_in(dir), dir / "own.safetensors", dir / "out"}) {
    const auto merged = open_model(location, *cpu);
    EXPECT_EQ(merged->parameters().weight_count(), model->parameters().weight_count());
    expect_infers_as_transformers(*cpu, *merged, Golden(saved("adapter")));
  }
}

TEST_F(TinyWhisper, AnAdaptersScaleFollowsItsConfiguration) {
  for (const json& same_scale :
       {json{{"use_rslora", true}, {"lora_alpha", 5 / std::sqrt(3.0)}},
        json{{"lora_alpha", 1}, {"alpha_pattern", {{"[a-z]+_proj", 5}, {"fc.", 5}, {"fc1", 9}}}}})
    expect_infers_as_transformers(*cpu, *open_model(adapter_in(dir, same_scale), *cpu), Golden(saved("adapter")));
}

TEST_F(TinyWhisper, AnAdapterThatCannotBeFollowedIsNamedWithTheRemedy) {
  EXPECT_THAT(refusal(adapter_in(dir, {{"base_model_name_or_path", fixture("parakeet/4x")}})),
              Mentions("does not fit its base", "base_model_name_or_path"));
  EXPECT_THAT(refusal(adapter_in(dir, {{"base_model_name_or_path", "/gone/away"}})),
              Mentions("/gone/away", "Write the base"));
  EXPECT_THAT(refusal(adapter_in(dir, {{"use_dora", true}})), Mentions("use_dora", "Merge"));
  EXPECT_THAT(refusal(adapter_in(dir, {{"peft_type", "ADALORA"}})), Mentions("ADALORA"));
  EXPECT_THAT(refusal(adapter_in(dir, {{"init_lora_weights", "pissa_niter_4"}})), Mentions("pissa", "Merge"));
}

TEST_F(TinyWhisper, WhatItCannotBeAskedIsNamedWithTheRemedy) {
  const auto asking = [&](const Settings& settings) {
    return error_of<UsageError>([&] { decode_options(*model, settings); });
  };
  EXPECT_THAT(asking({{"language", "xx"}}), Mentions("xx", "de en ja"));
  EXPECT_THAT(asking({{"task", "summarise"}}), Mentions("transcribe or translate"));
  EXPECT_THAT(asking({{"prompt", "far more tokens than this model can take"}}), Mentions("--prompt has", "takes 11"));
  const data::Batch batch = batch_from_samples(*model, golden);
  EXPECT_EQ(recognize(*cpu, *model, batch, decode_options(*model, {{"language", "German"}})).front().language.code,
            "de");

  const Network& network = model->network();
  EXPECT_EQ(network.why_unfit(model->features().frames(16000), std::vector<int32_t>(20)), "");
  EXPECT_THAT(network.why_unfit(model->features().frames(16200), {}), Mentions("split it"));
  EXPECT_THAT(network.why_unfit(50, std::vector<int32_t>(21)), Mentions("21 tokens", "split the clip"));
}

// This model says nonsense of all audio, so every fallback is taken.
TEST_F(TinyWhisper, P4ALongUtteranceIsHeardToItsEndWithOrderlyFramesWhateverItsBatch) {
  const auto search = [&](const Lengths& lengths, const Settings& settings) {
    data::Batch batch;
    for (const int32_t samples : lengths) {
      append(batch.features, model->features()(random_array(RandomKey(samples), {samples}).values));
      batch.frames.push_back(model->features().frames(samples));
    }
    Context ctx(*cpu, Mode::inference);
    SearchInput input = search_input(ctx, model->forward(ctx, batch, nullptr));
    return as_recognizer(model->network())
        .search(decode_options(*model, settings))
        ->run(ctx, input, {.wants_frames = true})
        .back()
        .hypotheses.front();
  };
  for (const Settings& settings :
       {Settings(), {{"decoder", "beam"}, {"timestamps", "true"}}, {{"prompt", "The cat"}, {"boost", "mat"}}}) {
    const Hypothesis alone = search({56000}, settings), together = search({900, 33000, 56000}, settings);
    EXPECT_EQ(alone.symbols(), together.symbols());
    EXPECT_EQ(alone.score, together.score);
    int64_t latest = 0;
    for (const Token& token : alone.tokens) {
      if (!token.has_frames()) continue;
      EXPECT_GE(token.end_frame, latest);
      latest = token.end_frame;
    }
    EXPECT_THAT(latest, ::testing::AllOf(::testing::Gt(125), ::testing::Le(177)));
  }
}

TEST_F(TinyWhisper, DigitalSilenceIsNeverDecoded) {
  const data::Batch batch{.frames = {model->features().frames(8000)}, .features = model->features()(Floats(8000))};
  EXPECT_EQ(recognize(*cpu, *model, batch, decode_options(*model)).front().text(), "");
  EXPECT_NE(recognize(*cpu, *model, batch, decode_options(*model, {{"fallback", "false"}})).front().text(), "");
}

TEST(WhisperSearch, ALoopIsManyRepeatsOfAnyPeriod) {
  const auto repeats = [](int period, int times) {
    std::vector<int32_t> ids = {900, 901};
    for (int i = 0; i < period * times; ++i) ids.push_back(i % period);
    return whisper::looping_tokens(tokens_of(ids));
  };
  EXPECT_EQ(repeats(1, 16), 0) << "a card's number may be all one digit";
  EXPECT_EQ(repeats(30, 3), 0) << "a refrain";
  EXPECT_EQ(repeats(1, 40), 39);
  EXPECT_EQ(repeats(5, 8), 35);
  EXPECT_EQ(repeats(30, 4), 90);
}

TEST(WhisperSearch, TheWarpIsTheBestOfAllPaths) {
  constexpr int32_t kRows = 3, kFrames = 6;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const Floats scores = random_array(RandomKey(seed), {kRows, kFrames}).values;
    std::pair<double, std::vector<int32_t>> best{kImpossible, {}};
    const std::function<void(int32_t, int32_t, double, std::vector<int32_t>)> walk =
        [&](int32_t r, int32_t t, double sum, std::vector<int32_t> starts) {
          if (r == kRows || t == kFrames) return;
          if (r == std::ssize(starts)) starts.push_back(t);
          sum += scores[r * kFrames + t];
          if (r == kRows - 1 && t == kFrames - 1) best = std::max(best, {sum, starts});
          for (const auto& [down, right] : {std::pair(1, 1), {1, 0}, {0, 1}}) walk(r + down, t + right, sum, starts);
        };
    walk(0, 0, 0, {});
    EXPECT_EQ(whisper::warp(scores, kFrames), best.second) << seed;
  }
}

TEST(WhisperSearch, MediansAreThoseOfASort) {
  const Floats values = random_array(RandomKey(1), {60}).values;
  Floats found(values.size());
  whisper::add_medians(values, found);
  for (int i = 0; i < 60; ++i) {
    Floats near;
    for (int k = i - 3; k <= i + 3; ++k) near.push_back(values[k > 59 ? 118 - k : std::abs(k)]);
    std::ranges::sort(near);
    EXPECT_EQ(found[i], near[3]) << i;
  }
}

}  // namespace
}  // namespace ds::test::whisper_test
