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
}

TEST(Bench, DropoutHasTheModelsDefaultUnlessGiven) {
  const Json loss = bench({"--model", "eend"})["loss"];
  EXPECT_EQ(bench({"--model", "eend", "--dropout", "0.1"})["loss"], loss);
  EXPECT_NE(bench({"--model", "eend", "--dropout", "0"})["loss"], loss);
}

}  // namespace
}  // namespace ds::test::bench_test
