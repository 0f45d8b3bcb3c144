#include "engine/infer/diarize.h"

#include "data/batching/plan.h"
#include "engine/model/model_file.h"
#include "models/eend/architecture.h"
#include "tests/support/audio.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::diarize_test {
namespace {

// An untrained model is enough: the program must print what the library finds.
class DiarizeProgram : public ::testing::Test {
 protected:
  DiarizeProgram() {
    Eend architecture;
    architecture.hidden_size = architecture.feed_forward_size = 8;
    model = std::make_unique<Model>(architecture, overlay<data::FeatureOptions>({}, architecture.defaults()),
                                    std::nullopt, settings_of(ChunkOptions{.median = 3, .chunk_size = 10}));
    model->parameters().initialise(*stream, RandomKey(1));
    save_model(model_path, *model, *stream);
  }

  std::string recording(const std::string& name, uint64_t seed) const {
    return dir.write(name, wav_bytes(hiss(16000 * 4, seed)));
  }
  std::string rttm_of(const std::string& id, const std::string& path, const Settings& given = {}) const {
    return data::as_rttm(id, diarize(*stream, *model, path, diarize_options(*model, given)));
  }
  Finished diarize_with(const Words& words) const {
    return run(Words{built("bin/dsengine-diarize"), "--devices", "cpu", "--model-path", model_path} + words);
  }

  TempDir dir;
  const std::string model_path = dir / "model.safetensors";
  const std::unique_ptr<Stream> stream = kernels::open_stream(Device::cpu(), {});
  std::unique_ptr<Model> model;
};

TEST_F(DiarizeProgram, PrintsRecordingsInOrderAndNamesThoseThatFail) {
  const std::string first = recording("team call.wav", 1), second = recording("b.wav", 2);
  const std::string namesake = recording("other/b.wav", 3), text = dir.write("notes.wav", "no audio");
  const std::string expected = rttm_of("team_call", first) + rttm_of("b", second);
  ASSERT_THAT(expected, Mentions("SPEAKER team_call 1 ", " team_call_", "SPEAKER b 1 "));
  for (const char* devices : {"cpu", "cpu:0,cpu:1,cpu:2"}) {
    const Finished finished =
        diarize_with({first, text, "--devices", devices, dir / "gone.wav", "--", second, namesake});
    EXPECT_THAT(finished, EndedWith(1, "notes.wav", "gone.wav", "other/b.wav", "3 of 5 recordings"));
    EXPECT_EQ(finished.out, expected);
  }
}

TEST_F(DiarizeProgram, PutsItsOptionsOverTheModels) {
  const std::string path = recording("a.wav", 1);
  const Finished finished = diarize_with({"--median", "1", "--no-link-speakers", path, "--attractor-threshold", "0.3"});
  EXPECT_THAT(finished, EndedWith(0, "--attractor-threshold has no effect"));
  EXPECT_EQ(finished.out, rttm_of("a", path, {{"median", "1"}, {"link-speakers", "false"}}));
  EXPECT_NE(finished.out, rttm_of("a", path));
  EXPECT_THAT(diarize_with({"--threshold", "1", path}), EndedWith(0, "found no speech in", "a.wav"));
}

TEST_F(DiarizeProgram, TakesAKaldiDirectoryOrItsIndex) {
  const std::string path = recording("k/a.wav", 1), index = dir.write("k/wav.scp", "call a.wav\npiped sox a.wav - |\n");
  const std::string expected = data::as_rttm("call", diarize(*stream, *model, path, diarize_options(*model), "call"));
  ASSERT_THAT(expected, Mentions(" call_"));
  for (const std::string& operand : {index, (dir / "k").string()}) {
    const Finished finished = diarize_with({operand});
    EXPECT_THAT(finished, EndedWith(1, "wav.scp line 2", "1 of 2 recordings"));
    EXPECT_EQ(finished.out, expected);
  }
}

TEST_F(DiarizeProgram, HearsNobodyInAChunkOfDigitalSilence) {
  const Settings eager = {{"threshold", "0"}, {"median", "1"}};
  EXPECT_EQ(rttm_of("a", dir.write("a.wav", wav_bytes(std::vector<float>(16000 * 3))), eager), "");
  std::vector<float> samples = hiss(8000 * 4, 1);
  std::fill_n(samples.begin() + 8000, 8000 * 2, 0.0F);
  const std::string path = dir.write("b.wav", wav_bytes(samples, {.sample_rate = 8000}));
  EXPECT_THAT(rttm_of("b", path, eager), Mentions("b 1 0.000 1.000 ", "b 1 3.000 1.000 "));
}

TEST(EendDefaults, MixTheChunksOfTwoManifestsFromTheFirstEpoch) {
  const auto options = overlay<data::BatchOptions>({}, Eend().defaults());
  constexpr int64_t kEach = 3200;
  for (const int epoch : {0, 1}) {
    for (const auto& batch : data::plan_epoch({.seconds = std::vector(2 * kEach, 50.0)}, options, RandomKey(1), epoch))
      EXPECT_NEAR(std::count_if(batch.begin(), batch.end(), [](int64_t chunk) { return chunk < kEach; }), 32, 18);
  }
}

TEST_F(DiarizeProgram, RefusesWrongUsage) {
  const std::string path = recording("a.wav", 1);
  EXPECT_THAT(diarize_with({}), EndedWith(2, "at least one audio file"));
  EXPECT_THAT(diarize_with({path, "--median", "4"}), EndedWith(2, "--median is 4", "odd"));
  EXPECT_THAT(diarize_with({path, "--treshold", "0.4"}), EndedWith(2, "--threshold"));
  EXPECT_THAT(diarize_with({path, "--model-path", fixture("models/format1.safetensors")}),
              EndedWith(1, "cannot tell speakers apart"));
  EXPECT_THAT(diarize_with({"--help-all"}).out, Mentions("[OPTION...] AUDIO...", "--chunk-size"));
}

TEST_F(DiarizeProgram, TakesTheModelOfEachShippedRecipe) {
  std::string rows = "audio,speaker\n";
  for (const int hertz : {200, 500, 900}) {
    std::vector<float> samples = tone(hertz, 16000);
    samples.resize(24000);
    rows += fmt::format("{},{}\n", dir.write(fmt::format("{}.wav", hertz), wav_bytes(samples)).string(), hertz);
  }
  const std::string voices = dir.write("voices.csv", rows), mixtures = dir / "mixtures",
                    call = recording("call.wav", 1);
  ASSERT_THAT(run({built("bin/dsengine-data"), "simulate", "--manifest", voices, "--count", "1", "--seconds", "4",
                   "--out", mixtures}),
              EndedWith(0));

  const std::vector<std::pair<std::string, Words>> stages{
      {"small-eend", {"--train-manifest", voices}},
      {"small-eend-eda", {"--train-manifest", voices}},
      {"callhome-eend", {"--train-manifest", mixtures, "--hidden-size", "16"}},
      {"callhome-eend-adapt",
       {"--train-manifest", mixtures, "--finetune-from", dir / "callhome-eend/averaged.safetensors"}}};
  for (const auto& [name, options] : stages) {
    const Finished trained =
        run(Words{built("bin/dsengine-train"), "--config", fixture("../../data/recipes/" + name + ".yaml"), "--devices",
                  "cpu", "--batch-size", "1", "--max-steps", "1", "--save-folder", dir / name} +
            options);
    ASSERT_THAT(trained, EndedWith(0)) << name;
    EXPECT_THAT(trained.err, ::testing::Not(Mentions("no effect"))) << name;
    EXPECT_THAT(diarize_with({"--model-path", dir / name / "model.safetensors", call}), EndedWith(0)) << name;
  }
}

}  // namespace
}  // namespace ds::test::diarize_test
