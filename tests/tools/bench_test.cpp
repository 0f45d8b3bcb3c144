// The workloads of dsengine-bench that have attention.
#include "tests/tools/support/program_test.h"

namespace ds::test::bench_test {
namespace {

Json bench(const Words& options) {
  const Finished finished =
      run(Words{built("bin/dsengine-bench"), "--lengths", "20,9", "--steps", "1", "--warmup", "0"} + options);
  EXPECT_THAT(finished, EndedWith(0));
  return Json::parse(finished.out);
}

TEST(Bench, AttentionModelsHaveTheSizesOfTheirPyTorchTwins) {
  for (const std::string mode : {"train", "infer"}) {
    EXPECT_EQ(bench({"--model", "transformer", "--mode", mode})["parameters"], 32'340'416);
    const Json eend = bench({"--model", "eend", "--mode", mode});
    EXPECT_EQ(eend["parameters"], 5'349'890);
    EXPECT_DOUBLE_EQ(eend["audio_s"].get<double>(), 2.9);
  }
}

TEST(Bench, Wav2Vec2HasTheSizeOfTransformersAndTakesLengthsInFramesOf10Ms) {
  const Json report = bench({"--model", "wav2vec2-base", "--mode", "infer"});
  EXPECT_EQ(report["parameters"], 94'396'320);
  EXPECT_NEAR(report["audio_s"].get<double>(), 0.29, 1e-9);
  EXPECT_DOUBLE_EQ(report["useful_gflop"].get<double>(), 3.752656896);
}

// The figures follow from each model's published layers, by formulas that share nothing with the engine's count.
TEST(Bench, CountsTheArithmeticOfAStep) {
  const auto gflop = [](const std::string& model, const std::string& mode) {
    return bench({"--model", model, "--mode", mode})["useful_gflop"].get<double>();
  };
  EXPECT_DOUBLE_EQ(gflop("ds2-small", "train"), 1.301973120);
  EXPECT_DOUBLE_EQ(gflop("ds2-small", "infer"), 0.445680960);
  EXPECT_DOUBLE_EQ(gflop("eend", "train"), 0.928505856);
}

TEST(Bench, DropoutHasTheModelsDefaultUnlessGiven) {
  const Json loss = bench({"--model", "eend"})["loss"];
  EXPECT_EQ(bench({"--model", "eend", "--dropout", "0.1"})["loss"], loss);
  EXPECT_NE(bench({"--model", "eend", "--dropout", "0"})["loss"], loss);
}

TEST(Bench, ReportsThePrecisionThatItRanAt) {
  const Json report = bench({"--model", "ds2-small", "--precision", "bf16"});
  EXPECT_EQ(report["precision"], "bf16");
  EXPECT_NE(report["loss"], bench({"--model", "ds2-small"})["loss"]);
}

TEST(Bench, MeasuresThePeakWithoutAvx512IfAsked) {
  const Json report = bench({"--mode", "peak", "--threads", "1", "--no-avx512"});
  EXPECT_THAT(report["instructions"].get<std::string>(), ::testing::AnyOf("AVX2", "NEON", "portable"));
  EXPECT_GT(report["peak_gflop_per_s"], 0);
}

TEST(Bench, MeasuresThePeakOfTheUnitThatAPrecisionUses) {
  const Json report = bench({"--mode", "peak", "--threads", "1", "--precision", "int8", "--no-vnni"});
  EXPECT_THAT(report["unit"].get<std::string>(), ::testing::AnyOf("16-bit products", "AMX"));
  EXPECT_GT(report["peak_gflop_per_s"], 0);
}

TEST(Bench, CountsTheFeaturesOfAManifest) {
  const TempDir dir;
  dir.write("a.wav", wav_bytes(std::vector<float>(16000, 0.5F), {.sample_rate = 16000}));
  const Words features = {"--mode", "features", "--manifest", dir.write("one.csv", "audio,text\na.wav,a\n")};
  EXPECT_EQ(bench(features)["values"], 101 * 161);
  EXPECT_EQ(bench(features + Words{"--log-mel"})["values"], 101 * 80);
}

}  // namespace
}  // namespace ds::test::bench_test
