// A tiny diarizer that clusters, through the programs. Its weights are random, so it is first taught two tones.
#include "engine/io/safetensors.h"
#include "engine/model/model_file.h"
#include "models/clustering/architecture.h"
#include "tests/support/audio.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::clustering_test {
namespace {

class ClusteringPrograms : public ProgramTest {
 protected:
  ClusteringPrograms() {
    Clustering architecture;
    architecture.segmenter = {.filters = 4,
                              .taps = 15,
                              .stride = 16,
                              .channels = 4,
                              .pools = {4, 4},
                              .hidden_size = 4,
                              .layers = 1,
                              .linear_size = 8};
    architecture.embedder = {.channels = 2, .width = 8, .growth = 4, .blocks = {1}, .outputs = 8};
    Model random(architecture, overlay<data::FeatureOptions>({}, architecture.defaults()), std::nullopt,
                 architecture.decoding({}, {}));
    const auto cpu = kernels::open_stream(Device::cpu(), {});
    random.parameters().initialise(*cpu, RandomKey(1));
    save_model(start, random, *cpu);
  }

  // Four people, more than the segmenter's outputs, have a tone each. `late` moves their labels into the pauses.
  std::string calls(const std::string& folder, int count, double late = 0) const {
    for (int call = 0; call < count; ++call) {
      std::vector<float> samples;
      std::string rttm;
      for (int turn = 0; turn < 4; ++turn) {
        const std::vector<float> sound = tone(300 + 700 * ((turn + call) % 4), 24000);
        samples.insert(samples.end(), sound.begin(), sound.end());
        samples.resize(samples.size() + 24000);
        rttm +=
            fmt::format("SPEAKER c{} 1 {} 1.5 <NA> <NA> {} <NA> <NA>\n", call, 3 * turn + late, turn == 3 ? turn : 0);
      }
      dir.write(fmt::format("{}/c{}.wav", folder, call), wav_bytes(samples));
      dir.write(fmt::format("{}/c{}.rttm", folder, call), rttm);
    }
    return dir / folder;
  }

  Finished fine_tune(const std::string& folder, const Words& options) const {
    return run(Words{built("bin/dsengine-train"), "--finetune-from", start, "--train-manifest", training,
                     "--save-folder", dir / folder, "--devices", "cpu", "--threads", "1", "--lr", "0.05"} +
               options);
  }

  const std::string start = dir / "start.safetensors", training = calls("training", 3);
};

TEST_F(ClusteringPrograms, P1P5FineTuningIsTheSameOnAnyRanksAndAfterAStop) {
  const Words options = {"--epochs", "2", "--checkpoint-per-batch", "1", "--keep-checkpoints", "9"};
  ASSERT_THAT(fine_tune("one", options), EndedWith(0, "6 chunks"));
  ASSERT_THAT(fine_tune("three", options + Words{"--devices", "cpu:0,cpu:1,cpu:2"}), EndedWith(0));
  expect_same_steps("one", "three", {4, 2, 4, 2});

  std::filesystem::create_directory(dir / "again");
  for (const char* name : {"run.json", "metrics.jsonl", "checkpoint-00000001.safetensors"})
    std::filesystem::copy(dir / "one" / name, dir / "again" / name);
  ASSERT_THAT(fine_tune("again", options), EndedWith(0, "resuming after step 1"));
  EXPECT_TRUE(read_file(model("again")) == read_file(model("one")));

  const SafetensorsFile before(start), after(model("one"));
  EXPECT_NE(after.read("classifier.weight"), before.read("classifier.weight"));
  for (const auto& entry : before.entries()) {
    if (entry.first.starts_with("embedder.")) {
      EXPECT_EQ(after.read(entry.first), before.read(entry.first)) << entry.first;
    }
  }
}

TEST_F(ClusteringPrograms, F19ValidationIsEvalsDerAndARunThatHarmsKeepsItsStart) {
  ASSERT_THAT(fine_tune("good", {"--epochs", "20", "--val-manifest", calls("val", 1)}), EndedWith(0));
  const double der = scores(model("good"), dir / "val")["der"];
  EXPECT_NEAR(metrics("good", "best").back()["val_der"], der, 1e-3);
  EXPECT_LT(der, 50);

  ASSERT_THAT(run({built("bin/dsengine-train"), "--finetune-from", model("good"), "--train-manifest",
                   calls("late", 3, 1.5), "--val-manifest", dir / "val", "--save-folder", dir / "bad", "--devices",
                   "cpu", "--lr", "0.5", "--epochs", "2"}),
              EndedWith(0));
  EXPECT_EQ(SafetensorsFile(model("bad")).read("classifier.weight"),
            SafetensorsFile(model("good")).read("classifier.weight"));
}

TEST_F(ClusteringPrograms, TuningFindsAThresholdWithLittleErrorAroundItAndStoresIt) {
  ASSERT_THAT(fine_tune("run", {"--epochs", "20"}), EndedWith(0));
  const std::string tuned = dir / "tuned.safetensors";
  const Json found = scores(model("run"), training, {"--tune-threshold", "--tuned-model", tuned});
  EXPECT_EQ(scores(model("run"), training, {"--tune-threshold", "--devices", "cpu:0,cpu:1"}), found);
  EXPECT_LE(found["der"], found["der_before"]);
  for (size_t i = 1; i + 1 < found["grid"].size(); ++i) {
    const auto der_at = [&](size_t k) { return found["grid"][k]["der"].get<double>(); };
    EXPECT_LE(found["der"], std::max({der_at(i - 1), der_at(i), der_at(i + 1)})) << "a whole stretch is better";
  }
  EXPECT_EQ(scores(tuned, training)["der"], found["der"]);
  EXPECT_EQ(scores(model("run"), training)["der"], found["der_before"]);
  EXPECT_EQ(scores(model("run"), training, {"--cluster-threshold", "0.3"})["der"], found["grid"][0]["der"]);
  EXPECT_THAT(
      eval({"--model-path", start, "--test-manifest", training, "--tune-threshold", "--cluster-threshold", "1"}),
      EndedWith(2, "--tune-threshold chooses"));
}

TEST_F(ClusteringPrograms, RefusesWhatItCannotDo) {
  const auto diarize = [&](const Words& options) {
    return run(Words{built("bin/dsengine-diarize"), "--model-path", start, training + "/c0.wav"} + options);
  };
  EXPECT_THAT(diarize({"--median", "3"}), EndedWith(2, "--median is for EEND"));
  EXPECT_THAT(diarize({"--min-speakers", "3", "--max-speakers", "2"}), EndedWith(2, "above --max-speakers"));
  EXPECT_THAT(diarize({"--voices", dir / "nowhere"}), EndedWith(1, "nowhere"));
  EXPECT_THAT(run({built("bin/dsengine-train"), "--arch", "clustering", "--train-manifest", training, "--save-folder",
                   dir / "run"}),
              EndedWith(2, "needs --finetune-from"));
}

}  // namespace
}  // namespace ds::test::clustering_test
