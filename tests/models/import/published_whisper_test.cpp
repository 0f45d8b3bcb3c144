// OpenAI's own weights, against what transformers made of LibriSpeech with them. The tiny size is downloaded (150 MB).
#include <nlohmann/json.hpp>

#include "data/audio/audio_file.h"
#include "data/text/byte_pairs.h"
#include "data/text/normalizer.h"
#include "engine/infer/recognize.h"
#include "engine/infer/transcribe.h"
#include "engine/metrics/error_rate.h"
#include "hub/hub.h"
#include "models/open/open_model.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::published_whisper_test {
namespace {

using nlohmann::json;
using Samples = std::vector<float>;

constexpr int kRate = 16000;
// Below this gap between the best two logits, another order of summation may rightly choose otherwise.
constexpr double kLeastMargin = 0.01;

json golden(const std::string& name) {
  return json::parse(read_file(reference("golden/pretrained/" + name + ".json")));
}

Samples samples_of(const json& utterance) {
  return data::read_audio(reference("data/librispeech/" + utterance.at("audio").get<std::string>()), kRate);
}

Samples faint_noise(int seconds) {
  Samples noise(int64_t{seconds} * kRate);
  Random random(RandomKey(7));
  for (float& sample : noise) sample = static_cast<float>(random.uniform(-2e-3, 2e-3));
  return noise;
}

class PublishedWhisper : public ::testing::Test {
 protected:
  void SetUp() override {
    DS_REQUIRE_REFERENCE();
    std::string folder;
    try {
      folder = hub::fetch("hf:openai/whisper-tiny", nullptr);
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    model = open_model(folder, *cpu);
  }

  Recognition one_window(const json& utterance, Settings settings) const {
    const Samples samples = samples_of(utterance);
    const data::Batch batch{.frames = {model->features().frames(std::ssize(samples))},
                            .features = model->features()(samples)};
    settings["fallback"] = "false";
    return recognize(*cpu, *model, batch, decode_options(*model, settings)).front();
  }

  Transcript by_default(const Samples& samples, const Settings& settings = {}) const {
    const DecodeOptions options = decode_options(*model, settings);
    const data::AudioSource source = data::AudioSource::of_samples("made", samples, kRate);
    return Transcriber{*cpu, *model, options, cut_rules(*model, {})}.transcribe({&source, 1}).front();
  }

  void expect_same_tokens(const json& utterances, size_t most) const {
    for (size_t i = 0; i < std::min(most, utterances.size()); ++i) {
      const json& one = utterances[i];
      SCOPED_TRACE(one.at("audio"));
      const Recognition plain = one_window(one, {});
      EXPECT_EQ(json(plain.language.code), one.at("detected"));
      EXPECT_NEAR(plain.language.certainty, one.at("detected_prob"), 1e-3);
      if (one.at("margin") >= kLeastMargin && one.at("detected") == "en") {
        EXPECT_EQ(json(plain.symbols[0]), one.at("ids"));
        EXPECT_NEAR(plain.scores[0], one.at("logprob"), 0.1) << "transformers leaves the timestamps a share";
      }
      if (one.at("timestamp_margin") < kLeastMargin) continue;
      EXPECT_EQ(json(one_window(one, {{"language", "en"}, {"timestamps", "true"}}).symbols[0]),
                one.at("timestamp_ids"));
    }
  }

  std::unique_ptr<Stream> cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  std::unique_ptr<Model> model;
};

TEST_F(PublishedWhisper, P7GivesTheTokensOfTransformers) {
  expect_same_tokens(golden("whisper-tiny").at("utterances"), 6);
  for (const json cases = golden("whisper-tiny-cases"); const json& one : cases.at("cases")) {
    if (one.at("case") != "prompt") continue;
    const std::vector<int32_t> found = one_window(one, {{"language", "en"}, {"prompt", one.at("prompt")}}).symbols[0];
    const std::vector<int32_t> with_prompt = one.at("all_ids");
    EXPECT_EQ(found, std::vector(with_prompt.begin() + 15, with_prompt.end()));
  }
}

// It downloads 2 GB. Run it with --gtest_also_run_disabled_tests.
TEST_F(PublishedWhisper, DISABLED_P7GivesTheTokensOfTransformersAtThreeSizes) {
  for (const std::string size : {"tiny", "base", "large-v3-turbo"}) {
    model = open_model("hf:openai/whisper-" + size, *cpu);
    expect_same_tokens(golden("whisper-" + size).at("utterances"), SIZE_MAX);
  }
}

TEST_F(PublishedWhisper, SpellsAndNormalisesAsTransformers) {
  const json facts = golden("whisper-tiny-tokenizer");
  const data::Labels& labels = model->labels();
  std::vector<data::Unit> units;
  units.reserve(labels.size());
  for (int id = 0; id < labels.size(); ++id) units.push_back({labels.symbols()[id], id});
  const data::BytePairs pairs(labels.spec().tokenizer, units);
  for (const json& one : facts.at("strings"))
    EXPECT_EQ(json(pairs.encode(one.at("text").get<std::string>())), one.at("ids")) << one;
  for (const json& one : facts.at("partial_decodes"))
    EXPECT_EQ(json(labels.decode(one.at("ids").get<std::vector<int>>())), one.at("text"));
  const std::string spellings = hub::fetch_file("hf:openai/whisper-tiny", "normalizer.json");
  const auto english = data::Normalizer::english(json::parse(read_file(spellings)));
  for (const json& pair : facts.at("english_normaliser"))
    EXPECT_EQ(json((*english)(pair[0].get<std::string>())), pair[1]);
}

TEST_F(PublishedWhisper, BoostingWordsThatItGetsRightChangesNothing) {
  const json utterances = golden("whisper-tiny").at("utterances");
  for (const auto& [index, phrase] : {std::pair{2, "silly"}, {0, "blood"}}) {
    const Samples samples = samples_of(utterances[index]);
    const std::string plain = by_default(samples, {{"decoder", "beam"}}).text();
    EXPECT_THAT(plain, Mentions(phrase));
    EXPECT_EQ(by_default(samples, {{"boost", phrase}}).text(), plain);
  }
}

TEST_F(PublishedWhisper, ALanguageModelInCapitalsLeavesCaseAndPunctuationToIt) {
  std::string arpa = "\\data\\\nngram 1=11\n\n\\1-grams:\n-1 <s>\n-1 </s>\n-5 <unk>\n";
  for (const char* word : {"YOU", "DON'T", "MEAN", "THAT", "THOUGHT", "ME", "SO", "SILLY"})
    arpa += fmt::format("-1 {}\n", word);
  const TempDir dir;
  const Samples samples = samples_of(golden("whisper-tiny").at("utterances")[2]);
  EXPECT_EQ(by_default(samples, {{"lm-path", dir.write("words.arpa", arpa + "\n\\end\\\n")}}).text(),
            by_default(samples, {{"decoder", "beam"}}).text());
}

TEST_F(PublishedWhisper, HearsNoWordsInFaintNoiseAndMissesNoSpeechAroundIt) {
  constexpr int kNoiseSeconds = 40;
  const Samples noise = faint_noise(kNoiseSeconds);
  EXPECT_EQ(by_default(noise).text(), "");
  EXPECT_EQ(by_default(faint_noise(5)).text(), "");

  const json utterances = golden("whisper-tiny").at("utterances");
  Samples whole;
  std::string one_by_one;
  double noise_start = 0;
  for (int i = 0; i < 12; ++i) {
    if (i == 6) {
      noise_start = static_cast<double>(whole.size()) / kRate;
      whole.insert(whole.end(), noise.begin(), noise.end());
    }
    const Samples own = samples_of(utterances[i]);
    whole.insert(whole.end(), own.begin(), own.end());
    one_by_one += utterances[i].at("text");
  }
  const Transcript found = by_default(whole);
  double latest = 0;
  for (const TimedWord& word : found.words) {
    EXPECT_TRUE(word.end < noise_start + 0.5 || word.start > noise_start + kNoiseSeconds - 0.5) << word.text;
    EXPECT_GE(word.start, std::exchange(latest, word.start));
    EXPECT_LE(word.end, static_cast<double>(whole.size()) / kRate);
  }
  const auto basic = data::Normalizer::basic();
  const EditCounts changes = count_errors((*basic)(one_by_one), (*basic)(found.text())).words;
  EXPECT_LE(changes.deletions + changes.insertions, changes.reference_length / 25) << found.text();
}

}  // namespace
}  // namespace ds::test::published_whisper_test
