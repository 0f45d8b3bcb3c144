// The rule for outputs in docs/reference/files.md, in every program.
#include <map>

#include "tests/tools/support/program_test.h"

namespace ds::test::outputs_test {
namespace {

namespace fs = std::filesystem;

const Words kOverwrite = {"--overwrite"};

class Outputs : public ProgramTest {
 protected:
  Outputs() { fs::copy(trained_model, own_model); }

  static Words program(const std::string& name, const Words& words) {
    return Words{built("bin/dsengine-" + name)} + words;
  }
  Words scoring(const Words& words) const {
    return program("eval", Words{"--model-path", own_model, "--test-manifest", listed, "--devices", "cpu"} + words);
  }
  Words transcribing(const Words& words) const {
    return program("transcribe", Words{"--model-path", own_model, "--devices", "cpu"} + words);
  }
  Words simulating(const std::string& out) const {
    const std::string voices = dir.write("voices.csv", "audio,speaker\nval0.wav,a\nval1.wav,b\n");
    return program("data", {"simulate", "--manifest", voices, "--count", "2", "--seconds", "3", "--out", out});
  }
  Words diarizing() const {
    EXPECT_THAT(run(simulating(dir / "talk")), EndedWith(0));
    EXPECT_THAT(run(bare_train_command("eend", {"--arch=eend", "--hidden-size=8", "--dim-feedforward=8",
                                                "--max-steps=1", "--train-manifest", dir / "talk"})),
                EndedWith(0));
    return program("diarize", {"--model-path", model("eend"), "--devices", "cpu"});
  }

  std::map<fs::path, std::string> all_files() const {
    std::map<fs::path, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(dir.path())) {
      if (entry.is_regular_file()) files[entry.path()] = read_file(entry.path());
    }
    return files;
  }
  void expect_refusal(const Words& command, const char* cause, int status = 2) const {
    SCOPED_TRACE(::testing::PrintToString(command));
    const auto before = all_files();
    const Finished finished = run(command);
    EXPECT_THAT(finished, EndedWith(status, cause));
    EXPECT_EQ(finished.out, "");
    EXPECT_TRUE(all_files() == before);
  }
  void expect_replaced_only_with_leave(const Words& command, const std::string& name) const {
    const fs::path path = dir.write(name, "my notes");
    fs::permissions(path, fs::perms(0640));
    expect_refusal(command, "--overwrite");
    EXPECT_THAT(run(command + kOverwrite), EndedWith(0));
    EXPECT_NE(read_file(path), "my notes") << name;
    EXPECT_EQ(fs::status(path).permissions(), fs::perms(0640)) << name;
  }

  const std::string own_model = dir / "own.safetensors", text = dir.write("said.txt", "ab cd\n");
  const std::string audio = dir / "val0.wav",
                    listed = dir.write("listed.csv", "val0.wav,said.txt\nval1.wav,said.txt\n");
};

TEST_F(Outputs, AnArchiveOfAudioIsAnInputOfTheTextBesideIt) {
  const std::string archive = dir.write("kaldi/wav.ark", "a " + read_file(dir / "val0.wav"));
  dir.write("kaldi/wav.scp", "a " + archive + ":2\n");
  dir.write("kaldi/text", "a some words\n");
  expect_refusal(program("data", {"lm", "--manifest", dir / "kaldi", "--out", archive, "--overwrite"}), "is an input");
}

TEST_F(Outputs, P6AnotherFileIsReplacedOnlyWithLeaveAndKeepsItsMode) {
  const std::string lm = dir / "lm.arpa";
  expect_replaced_only_with_leave(program("data", {"lm", "--text", text, "--out", lm}), "lm.arpa");
  expect_replaced_only_with_leave(
      program("data", {"tokenizer", "--manifest", train_csv, "--vocab-size", "8", "--out", dir / "pieces"}), "pieces");
  expect_replaced_only_with_leave(program("data", {"check", val_csv, "--profile=" + (dir / "trace").string()}),
                                  "trace");
  expect_replaced_only_with_leave(simulating(dir / "mixed"), "mixed/rttm");
  expect_replaced_only_with_leave(program("convert", {own_model, dir / "b.safetensors"}), "b.safetensors");
  expect_replaced_only_with_leave(program("convert", {fixture("parakeet/4x"), dir / "export/"}), "export/config.json");
  expect_replaced_only_with_leave(transcribing({audio, "--output-dir", dir.path()}), "val0.txt");
  expect_replaced_only_with_leave(scoring({"--report", dir / "page.html"}), "page.html");
  expect_replaced_only_with_leave(scoring({"--trn", dir / "trn"}), "trn/hyp.trn");
  expect_replaced_only_with_leave(scoring({"--result-label", dir / "result.json"}), "result.json");
  expect_replaced_only_with_leave(
      scoring({"--lm-path", lm, "--tune-lm", "--alpha-grid=1", "--beta-grid=1", "--tuned-model", dir / "tuned"}),
      "tuned");
  expect_replaced_only_with_leave(diarizing() + Words{audio, "--output", dir / "who.rttm"}, "who.rttm");
  expect_replaced_only_with_leave(train_command("run", {"--max-steps", "1", "--model-path", dir / "best"}), "best");
}

TEST_F(Outputs, P6AnInputIsKeptEvenWithLeaveHoweverItIsNamed) {
  const std::string lm = dir / "lm.arpa", recipe = dir.write("mine.yaml", "seed: 1\n"), link = dir / "link.safetensors";
  ASSERT_THAT(run(program("data", {"lm", "--text", text, "--out", lm})), EndedWith(0));
  fs::create_symlink("own.safetensors", link);
  fs::create_hard_link(text, dir / "val0.txt");
  fs::copy(fixture("parakeet/4x"), dir / "hub");
  const std::string speakers = dir.write("utt2spk", "ab s\n"), phrases = dir.write("val1.txt", "ab\n");
  const Words diarize = diarizing();
  for (const Words& command : {
           program("data", {"lm", "--text", text, "--out", dir / "hub/../said.txt"}),
           program("data", {"lm", "--manifest", listed, "--out", text}),
           program("data", {"tokenizer", "--manifest", listed, "--out", audio}),
           program("data", {"check", val_csv, "--profile=" + val_csv}),
           simulating(dir.path()),
           program("convert", {own_model, link}),
           program("convert", {dir / "hub", dir / "hub/model.safetensors"}),
           program("convert", {dir / "hub/model.safetensors", dir / "hub"}),
           transcribing({audio, "--align", text, "--output-dir", dir.path()}),
           transcribing({dir / "val1.wav", "--boost-file", phrases, "--output-dir", dir.path()}),
           scoring({"--report", audio}),
           scoring({"--result-label", text}),
           scoring({"--lm-path", lm, "--report", lm}),
           scoring({"--config", recipe, "--report", recipe}),
           scoring({"--model-path", dir / "hub", "--report", dir / "hub/tokenizer_config.json"}),
           scoring({"--profile=" + audio}),
           program("eval", {"--ref", text, "--hyp", text, "--utt2spk", speakers, "--report", speakers}),
           diarize + Words{dir / "talk", "--output", dir / "talk/wav/mix_777_0000002.wav"},
           diarize + Words{audio, "--output", model("eend")},
           train_command("run", {"--model-path", dir / "train3.wav"}),
           train_command("run", {"--config", recipe, "--model-path", recipe}),
           bare_train_command("run", {"--finetune-from", own_model, "--model-path", link}),
       })
    expect_refusal(command + kOverwrite, "is an input");
}

TEST_F(Outputs, TwoOutputsNeverShareAPlace) {
  const std::string out = dir / "out";
  for (const Words& command : {
           scoring({"--report", out, "--result-label", out}),
           scoring({"--report", out, "--trn", out}),
           transcribing({audio, "--output-dir", out, "--profile=" + out + "/val0.txt"}),
           train_command("out", {"--model-path", out + "/run.json"}),
           train_command("out", {"--profile=" + out + "/report.html"}),
       })
    expect_refusal(command + kOverwrite, "would both write");
}

TEST_F(Outputs, AProgramReplacesItsOwnReportAndTraceButNoOthers) {
  const Words command = scoring({"--report", dir / "page.html", "--profile=" + (dir / "trace.json").string()});
  for (int time = 0; time < 2; ++time) EXPECT_THAT(run(command), EndedWith(0));
  ASSERT_THAT(train("run", {"--max-steps", "1"}), EndedWith(0));
  expect_refusal(scoring({"--report", dir / "run/report.html"}), "report.html exists");
  const std::string others = dir.write("others.json", R"({"traceEvents":[]})");
  expect_refusal(scoring({"--profile=" + others}), "others.json exists");
  expect_refusal(transcribing({audio, "--profile=" + others}), "others.json exists");
}

TEST_F(Outputs, OnlyTheCommandLineGivesLeave) {
  const std::string mine = dir.write("mine.html", "my notes");
  expect_refusal(scoring({"--config", dir.write("r.yaml", "overwrite: true\n"), "--report", mine}),
                 "only the command line");
  expect_refusal(scoring({"--report", mine, "--overwrite=false"}), "mine.html exists");
  expect_refusal(scoring({"--overwrite", "--report", mine, "--no-overwrite"}), "mine.html exists");
  // It ends a list, as any option does.
  EXPECT_THAT(run(transcribing({"--boost", "ab", "--overwrite", audio})), EndedWith(0));
}

TEST_F(Outputs, P6AFailedCommandLeavesTheOldFile) {
  const std::string old = dir.write("old", "earlier results"), gone = dir / "gone.wav";
  const Words diarize = diarizing() + Words{audio, gone, "--output"};
  EXPECT_THAT(run(diarize + Words{old, "--overwrite"}), EndedWith(1, "left as it was"));
  EXPECT_THAT(run(scoring({"--test-manifest", manifest("gap.csv", "gone.wav,a\n"), "--report", old, "--overwrite"})),
              EndedWith(1, "left as it was"));
  EXPECT_THAT(run(program("data", {"tokenizer", "--text", text, "--out", old, "--overwrite"})), EndedWith(1));
  EXPECT_EQ(read_file(old), "earlier results");
  EXPECT_THAT(run(diarize + Words{dir / "new"}), EndedWith(1));
  EXPECT_TRUE(fs::exists(dir / "new"));

  const Words full_disk = {"bash", "-c", "ulimit -f 8 && exec \"$@\"", "bash"};
  expect_refusal(full_disk + simulating(dir / "talk") + kOverwrite, "too large", 1);
}

TEST_F(Outputs, ASimulationReplacesOnlyASimulationAndAllOfIt) {
  const Words command = simulating(dir / "mixed") + kOverwrite;
  ASSERT_THAT(run(command), EndedWith(0));
  ASSERT_THAT(run(command + Words{"--seed", "5"}), EndedWith(0));
  EXPECT_FALSE(fs::exists(dir / "mixed/wav/mix_777_0000001.wav"));
  EXPECT_THAT(run(program("data", {"check", "--strict", dir / "mixed"})), EndedWith(0));
  dir.write("mixed/wav/interview.wav", "a recording");
  expect_refusal(command, "wav/interview.wav", 1);
}

TEST_F(Outputs, StandardOutputGetsTheFileAlone) {
  const Words command = program("data", {"lm", "--text", text, "--out"});
  ASSERT_THAT(run(command + Words{dir / "lm.arpa"}), EndedWith(0));
  EXPECT_EQ(run(command + Words{"/dev/stdout"}).out, read_file(dir / "lm.arpa"));
}

TEST_F(Outputs, TuningUpdatesAModelFileButNoCheckpoint) {
  ASSERT_THAT(run(program("data", {"lm", "--text", text, "--out", dir / "lm.arpa"})), EndedWith(0));
  const Words tune = scoring({"--lm-path", dir / "lm.arpa", "--tune-lm", "--alpha-grid=1", "--beta-grid=1"});
  EXPECT_THAT(run(tune + Words{"--tuned-model", own_model}), EndedWith(0));
  EXPECT_FALSE(read_file(own_model) == read_file(trained_model));
  const std::string checkpoint = dir / "checkpoint.safetensors";
  fs::copy(fixture("models/format1-run/checkpoint-00000010.safetensors"), checkpoint);
  expect_refusal(tune + Words{"--model-path", checkpoint, "--tuned-model", checkpoint, "--overwrite"}, "is an input");
}

TEST_F(Outputs, P6AFinishedRunNeverPutsItsModelOverALaterOne) {
  const std::string best = dir / "best.safetensors";
  const Words first = train_command("first", {"--max-steps", "1", "--model-path", best});
  const Words second = train_command("second", {"--max-steps", "1", "--seed", "2", "--model-path", best});
  ASSERT_THAT(run(first), EndedWith(0));
  EXPECT_THAT(run(first), EndedWith(0, "already finished"));
  expect_refusal(second, "best.safetensors exists");
  ASSERT_THAT(run(second + kOverwrite), EndedWith(0));
  EXPECT_THAT(run(second), EndedWith(0, "already finished"));
  EXPECT_THAT(run(first), EndedWith(0, "already finished", "left as it is"));
  expect_refusal(first + Words{"--max-steps", "2"}, "best.safetensors exists");
  EXPECT_TRUE(read_file(best) == read_file(model("second")));
  EXPECT_THAT(run(first + kOverwrite), EndedWith(0, "already finished"));
  EXPECT_TRUE(read_file(best) == read_file(model("first")));
}

TEST_F(Outputs, AnExtendedRunKnowsTheModelThatItCopiedBefore) {
  const std::string best = dir / "best.safetensors";
  ASSERT_THAT(train("run", {"--max-steps", "1", "--model-path", best}), EndedWith(0));
  ASSERT_THAT(train("run", {"--max-steps", "2"}), EndedWith(0));
  ASSERT_FALSE(read_file(best) == read_file(model("run")));
  EXPECT_THAT(train("run", {"--max-steps", "3", "--model-path", best}), EndedWith(0));
  EXPECT_TRUE(read_file(best) == read_file(model("run")));
  EXPECT_THAT(train("run", {"--max-steps", "4", "--model-path", model("run")}), EndedWith(0));
}

TEST_F(Outputs, P6ANewRunLeavesAUsersTextInItsFolder) {
  const fs::path mine = dir.write("run/train-text.txt", "my sentences");
  EXPECT_THAT(train("run", {"--max-steps", "1", "--val-fraction", "0.25"}), EndedWith(1, "--save-folder"));
  EXPECT_EQ(read_file(mine), "my sentences");
}

}  // namespace
}  // namespace ds::test::outputs_test
