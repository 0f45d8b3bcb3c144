// What release 0.1 stored still works. tests/fixtures/release-0.1/README.md says how the files were made.
#include "common/strings.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::release_files_test {
namespace {

namespace fs = std::filesystem;

// Other processors round differently. That barely moves a loss, but may turn a close decision.
void expect_same_figures(const Json& found, const Json& expected) {
  for (const auto& [name, value] : expected.items()) {
    if (!value.is_number_float()) {
      EXPECT_EQ(found.at(name), value) << name;
      continue;
    }
    const bool is_smooth = name.find("loss") != std::string::npos || name == "grad_norm" || name == "lr";
    const double tolerance = is_smooth ? 1e-3 * value.get<double>() : name == "audio_s" ? 1e-6 : 2;
    EXPECT_NEAR(found.at(name), value, tolerance) << name;
  }
}

class ReleasedRun : public ProgramTest, public ::testing::WithParamInterface<std::string> {
 protected:
  ReleasedRun() {
    fs::copy(fixture("release-0.1/" + GetParam()), dir / "run");
    fs::copy(fixture("release-0.1/talks.rttm"), dir.path());
    std::string rows = "audio,text,speaker\n";
    int index = 0;
    for (const std::string_view row : split(trim(train_rows), '\n')) rows += fmt::format("{},s{}\n", row, index++ % 7);
    dir.write("speakers.csv", rows);
  }

  Finished resume(const Words& options = {}) const {
    return run(Words{"env", "-C", dir.path(), built("bin/dsengine-train"), "--config", "run/recipe.yaml",
                     "--save-folder", "run", "--devices", "cpu", "--threads", "1"} +
               options);
  }

  void expect_same_scores(const char* when) const {
    const Json expected = Json::parse(read_file(dir / "run/scores.json")).at(when);
    expect_same_figures(expected.contains("der") ? scores(model("run"), dir / "talks.rttm", {"--collar", "0"})
                                                 : scores(model("run"), val_csv),
                        expected);
  }
};

TEST_P(ReleasedRun, P5ScoresTheSameAndEndsWhereThatReleaseDid) {
  expect_same_scores("stopped");
  const size_t before = metrics("run", "step").size();
  EXPECT_THAT(resume({"--seed", "1"}), EndedWith(1, "different run", "seed was"));
  ASSERT_THAT(resume(), EndedWith(0, "resuming after step"));

  const std::string text = read_file(dir / "run/ending.jsonl");
  const std::vector<std::string_view> ending = split(trim(text), '\n');
  const std::vector<Json> found = metrics("run", "step");
  ASSERT_EQ(found.size(), before + ending.size());
  for (size_t i = 0; i < ending.size(); ++i) expect_same_figures(found[before + i], Json::parse(ending[i]));
  expect_same_scores("finished");
  EXPECT_THAT(resume(), EndedWith(0, "already finished"));  // by the record that was migrated
}

TEST_P(ReleasedRun, P6IsRefusedWithOtherData) {
  const std::string record = read_file(dir / "run/run.json");
  clip("train0.wav", tones_for("abc de abc de abc"), "");
  EXPECT_THAT(resume(), EndedWith(1, "different run", "restore"));
  EXPECT_EQ(read_file(dir / "run/run.json"), record);
}

INSTANTIATE_TEST_SUITE_P(, ReleasedRun,
                         ::testing::Values("deepspeech2", "transformer", "hybrid", "wav2vec2", "conformer", "eend",
                                           "eend_simulated"),
                         [](const auto& run) { return run.param; });

class ReleasedModel : public ProgramTest {};

TEST_F(ReleasedModel, ThatHasLostItsLabelsIsRefused) {
  std::string bytes = read_file(fixture("release-0.1/transformer/model.safetensors"));
  bytes[bytes.find("\"labels\"") + 1] = 'x';
  EXPECT_THAT(eval({"--model-path", dir.write("model.safetensors", bytes), "--test-manifest", val_csv}),
              EndedWith(1, "metadata", "labels"));
}

class ReleasedHeader : public ProgramTest {};

TEST_F(ReleasedHeader, AProgramThatWasBuiltAgainstItRunsWithThisLibrary) {
  ASSERT_THAT(run({"cc", "-std=c99", "-I", fixture("release-0.1/include"), fixture("release-0.1/client.c"),
                   built("lib/libdsengine.so.0"), "-Wl,-rpath," + built("lib"), "-o", dir / "client"}),
              EndedWith(0));
  clip("said.wav", tones_for("abc de"), "");
  const Finished finished =
      run({dir / "client", trained_model, fixture("release-0.1/eend/model.safetensors"), dir / "said.wav"});
  EXPECT_THAT(finished, EndedWith(0));
  EXPECT_EQ(finished.out, read_file(fixture("release-0.1/client.txt")));
}

}  // namespace
}  // namespace ds::test::release_files_test
