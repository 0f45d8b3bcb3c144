// A command that loses much of its data fails, and a score means what it says.
#include <unistd.h>

#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::lost_data_test {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class LostData : public ProgramTest {
 protected:
  // The 40 good rows, and then so many of `row`.
  std::string with_more(int count, const std::string& row) const {
    std::string rows = train_rows;
    for (int i = 0; i < count; ++i) rows += row;
    return manifest("more.csv", rows);
  }
  Finished train_on(const std::string& csv, const Words& options = {}) {
    return train(std::to_string(++runs_), Words{"--train-manifest", csv, "--epochs", "1"} + options);
  }
  static Finished check(const Words& options) { return run(Words{built("bin/dsengine-data"), "check"} + options); }
  Finished score(const std::string& csv, const Words& options = {}) const {
    return eval(Words{"--model-path", trained_model, "--test-manifest", csv, "--devices", "cpu"} + options);
  }

  int runs_ = 0;
};

TEST_F(LostData, F2MoreThanTenRowsAndATenthFailEveryCommand) {
  const std::string ten = with_more(10, "absent.wav,a\n");
  EXPECT_THAT(train_on(ten), EndedWith(0));
  EXPECT_THAT(check({ten}), EndedWith(0));

  const std::string csv = with_more(11, "absent.wav,a\n");
  const auto failed = EndedWith(1, "11 of the 51 rows", "--max-skipped");
  EXPECT_THAT(train_on(csv), failed);
  EXPECT_THAT(train_on(train_csv, {"--val-manifest", csv}), failed);
  EXPECT_THAT(check({csv}), failed);
  EXPECT_THAT(score(csv), failed);
  EXPECT_THAT(run({built("bin/dsengine-data"), "simulate", "--manifest", csv, "--out", dir / "mixed"}), failed);
  for (const auto& [share, status] : {std::pair("0.21", 1), {"0.22", 0}}) {
    EXPECT_THAT(train_on(csv, {"--max-skipped", share, "--val-fraction", "0.2"}), EndedWith(status));
    EXPECT_THAT(check({csv, "--max-skipped", share}), EndedWith(status));
    EXPECT_THAT(score(csv, {"--max-skipped", share}), EndedWith(status));
  }
}

TEST_F(LostData, FilesThatGoMissingLaterFailTheRun) {
  Process process(train_command("run", {"--epochs", "100000"}));
  while (process.running() && !fs::exists(model("run"))) usleep(1000);
  for (int i = 0; i < 20; ++i) fs::remove(dir / fmt::format("train{}.wav", i));
  EXPECT_THAT(process.wait(), EndedWith(1, "of the 40 rows of the training set cannot be used"));
}

TEST_F(LostData, ResumingDoesNotForgetTheRowsThatWereLost) {
  const std::string csv = with_more(15, clip("zeros.wav", std::vector(kToneRate / 2, 0.0F), "a"));
  const Words options = {"--train-manifest", csv, "--epochs", "1", "--checkpoint-per-batch", "1"};
  EXPECT_THAT(train("run", options), EndedWith(1, "of the 55 rows"));
  EXPECT_THAT(train("run", options), EndedWith(1, "resuming", "of the 55 rows"));
}

TEST_F(LostData, AnIncompleteValidationSaysSo) {
  EXPECT_THAT(train_on(train_csv, {"--val-manifest", with_more(2, "absent.wav,a\n")}).out,
              HasSubstr("INCOMPLETE: 2 rows skipped"));
}

TEST_F(LostData, LostRecordingsDoNotHideAmongTheChunksOfOthers) {
  dir.write("long.wav", wav_bytes(hiss(int64_t{30} * kToneRate, 1), {.sample_rate = kToneRate}));
  std::string list = "r0 long.wav\n", turns;
  for (int i = 1; i < 12; ++i) list += fmt::format("r{} absent.wav\n", i);
  for (int i = 0; i < 12; ++i) turns += fmt::format("SPEAKER r{} 1 0 10 <NA> <NA> a <NA> <NA>\n", i);
  dir.write("talks/wav.scp", list);
  dir.write("talks/rttm", turns);
  fs::rename(dir / "long.wav", dir / "talks/long.wav");
  EXPECT_THAT(run(bare_train_command(
                  "run", {"--arch=eend", "--num-frames=2", "--max-steps=1", "--train-manifest", dir / "talks"})),
              EndedWith(1, "11 of the 12 rows"));
}

TEST_F(LostData, F3AClipOfZerosWithATranscriptIsABadRow) {
  const std::string zeros = clip("zeros.wav", std::vector(kToneRate, 0.0F), "a");
  EXPECT_THAT(check({with_more(1, zeros)}).out, Mentions("digital silence", "40 usable, 1 bad"));
  EXPECT_THAT(score(with_more(1, zeros)), EndedWith(1, "digital silence", "incomplete"));
  EXPECT_THAT(train_on(with_more(11, zeros)), EndedWith(1, "digital silence", "11 of the 51 rows"));
  EXPECT_THAT(check({with_more(1, "zeros.wav,\n")}).out, HasSubstr("41 usable, 0 bad"));
}

TEST_F(LostData, F21ManyEmptyTranscriptsMustBeMeant) {
  EXPECT_THAT(train_on(with_more(2, "train0.wav,\n")), EndedWith(0, "empty in 2 of the 42 rows", "line 42"));
  EXPECT_THAT(train_on(manifest("blank.csv", "train0.wav,\n"), {"--finetune-from", trained_model}),
              EndedWith(1, "every transcript is empty"));
  const std::string csv = with_more(11, "train0.wav,\n");
  for (const auto& [options, status] : {std::pair(Words(), 1), {{"--allow-empty-text"}, 0}}) {
    const auto ended = EndedWith(status, status == 1 ? "--allow-empty-text" : "");
    EXPECT_THAT(train_on(csv, options), ended);
    EXPECT_THAT(check(Words{csv} + options), ended);
    EXPECT_THAT(score(csv, options), ended);
  }
}

TEST_F(LostData, ASilentNoiseFileIsNamedAndNeverDrawn) {
  dir.write("noise/hiss.wav", wav_bytes(hiss(kToneRate, 1), {.sample_rate = kToneRate}));
  const Words noisy = {"--noise-dir", dir / "noise", "--noise-prob", "1"};
  ASSERT_THAT(train_on(train_csv, noisy), EndedWith(0));
  dir.write("noise/zeros.wav", wav_bytes(std::vector(kToneRate, 0.0F), {.sample_rate = kToneRate}));
  EXPECT_THAT(train_on(train_csv, noisy), EndedWith(0, "not used as noise", "zeros.wav is silent"));
  EXPECT_EQ(metrics("2"), metrics("1"));
}

using Scores = LostData;

TEST_F(Scores, OfTooFewRowsOrOfNaNArePrintedAndFail) {
  const Finished incomplete = score(with_more(1, "absent.wav,a\n"));
  EXPECT_THAT(incomplete, EndedWith(1, "incomplete: 1 of the 41 rows"));
  EXPECT_THAT(incomplete.out, Mentions("WER", "INCOMPLETE"));

  // A negative variance is a finite weight that gives NaN.
  fs::copy(fixture("parakeet/4x"), dir / "broken");
  const std::string weights = dir / "broken/model.safetensors";
  const std::vector<float> variances = SafetensorsFile(weights).read("encoder.layers.1.conv.norm.running_var");
  std::string bytes = read_file(weights);
  bytes.at(bytes.find(std::string_view(reinterpret_cast<const char*>(variances.data()), 8)) + 3) |= '\x80';
  dir.write("broken/model.safetensors", bytes);
  const Finished broken = eval({"--model-path", dir / "broken", "--test-manifest", val_csv, "--devices", "cpu"});
  EXPECT_THAT(broken, EndedWith(1, "NaN"));
  EXPECT_THAT(broken.out, HasSubstr("WER"));
}

TEST_F(Scores, F19CompareTextsInTheFormThatTheModelWrites) {
  const std::string csv = manifest("prose.csv", clip("x.wav", tones_for("bad cee"), "\"Bad-CEE, \""));
  const Json scored = scores(trained_model, csv);
  EXPECT_EQ(scored["wer"], 0);
  EXPECT_TRUE(scored["loss"].is_number());
  EXPECT_EQ(scores(trained_model, csv, {"--text-case", "keep"})["utterances"][0]["reference"], "Bad CEE");
  EXPECT_EQ(scores(trained_model, csv, {"--no-remove-punctuation"})["utterances"][0]["reference"], "bad-cee,");
  ASSERT_THAT(
      run(bare_train_command("run", {"--finetune-from", trained_model, "--val-manifest", csv, "--max-steps", "1"})),
      EndedWith(0));
  EXPECT_EQ(metrics("run", "val_wer").at(0)["val_wer"], 0);
}

TEST_F(Scores, OfATunedModelAreThoseThatWereReportedForIt) {
  const std::string csv =
      manifest("t.csv", clip("x.wav", tones_for("ab cd"), "ab ce") + clip("y.wav", tones_for("bad"), "Bad"));
  const std::string lm = dir / "lm.arpa", tuned = dir / "tuned.safetensors";
  ASSERT_THAT(run({built("bin/dsengine-data"), "lm", "--text", dir.write("t.txt", "ab cd\nab ce\nbad\n"), "--out", lm}),
              EndedWith(0));
  const Words guided = {"--lm-path", lm, "--boost", "ab ce"};
  const Json reported = scores(trained_model, csv,
                               guided + Words{"--tune-lm", "--alpha-grid=0.1", "--beta-grid=0", "--boost-weight=6",
                                              "--text-case=keep", "--tuned-model", tuned});
  ASSERT_THAT(run({built("bin/dsengine-convert"), tuned, dir / "converted.safetensors"}), EndedWith(0));
  for (const std::string& path : {tuned, (dir / "converted.safetensors").string()}) {
    const Json again = scores(path, csv, guided);
    EXPECT_THAT(again["utterances"][0]["hypothesis"].get<std::string>(), HasSubstr("ab ce"));
    EXPECT_EQ(again["utterances"][1]["reference"], "Bad");
    EXPECT_EQ(std::tie(again["wer"], again["cer"]), std::tie(reported["wer"], reported["cer"]));
  }
}

TEST_F(Scores, OfAnExportAreThoseOfItsModel) {
  const std::string csv = manifest("t.csv", clip("x.wav", tones_for("abc abc abc"), "\"Cab, 2!\""));
  const Words options = {"--finetune-from",   fixture("hugging_face/wav2vec2-base"),
                         "--train-manifest",  csv,
                         "--max-steps=1",     "--extend-labels",
                         "--text-case=upper", "--spell-numbers=en",
                         "--decoder=beam",    "--penalty=2"};
  ASSERT_THAT(run(bare_train_command("run", options)), EndedWith(0));
  ASSERT_THAT(run({built("bin/dsengine-convert"), model("run"), dir / "export/"}), EndedWith(0));
  const Json exported = scores(dir / "export", csv);
  EXPECT_EQ(exported["utterances"][0]["reference"], "CAB, TWO!");
  EXPECT_EQ(exported, scores(model("run"), csv));
}

}  // namespace
}  // namespace ds::test::lost_data_test
