// Whisper and LoRA, through the programs.
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::whisper_programs_test {
namespace {

namespace fs = std::filesystem;

class WhisperPrograms : public ProgramTest {
 protected:
  Finished tune(const std::string& folder, const Words& options) const {
    return run(Words{built("bin/dsengine-train"), "--finetune-from", base, "--train-manifest", short_csv,
                     "--save-folder", dir / folder, "--val-fraction", "0", "--batch-size", "2", "--lr", "0.02",
                     "--lr-schedule", "anneal", "--learning-anneal", "1", "--warmup-fraction", "0"} +
               options);
  }
  Json transcript(const std::string& model_path, const Words& options = {}) const {
    const Finished finished =
        run(Words{built("bin/dsengine-transcribe"), "--model-path", model_path, "--format", "json", dir / "ab.wav"} +
            options);
    EXPECT_THAT(finished, EndedWith(0));
    return Json::parse(finished.out);
  }
  static Finished convert(const Words& words) { return run(Words{built("bin/dsengine-convert")} + words); }

  const std::string base = fixture("whisper/model");
  const std::string short_rows = clip("ab.wav", tones_for("ab"), "ab") + clip("cd.wav", tones_for("cd"), "cd");
  const std::string short_csv = manifest("short.csv", short_rows);
};

TEST_F(WhisperPrograms, LoraLearnsKeepsItsLanguageAndIsTheSameModelInEveryExport) {
  ASSERT_THAT(tune("run", {"--lora-rank", "4", "--epochs", "150", "--language", "ja"}),
              EndedWith(0, "all but the adapters", "all in lower case"));
  ASSERT_THAT(convert({model("run"), dir / "merged/"}), EndedWith(0));
  ASSERT_THAT(convert({model("run"), dir / "adapter/", "--adapter"}), EndedWith(0));
  for (const std::string& location : Words{model("run"), dir / "merged", dir / "adapter"}) {
    const Json found = transcript(location);
    EXPECT_EQ(found["text"], "ab") << location;
    EXPECT_EQ(found["language"], "ja");
  }
  // It listens again, and peft could not find such a base.
  ASSERT_THAT(tune("again", {"--finetune-from", dir / "adapter", "--lora-rank", "2", "--max-steps", "1"}),
              EndedWith(0, "language: ja, as the starting model hears it"));
  EXPECT_THAT(convert({model("again"), dir / "none/", "--adapter"}), EndedWith(2, "no base"));
  EXPECT_THAT(convert({base, dir / "none/", "--adapter"}), EndedWith(2, "--lora-rank"));
}

TEST_F(WhisperPrograms, P5ALoraRunResumesWithTheLanguageThatItHeardAndItsCheckpointsHoldOnlyAdapters) {
  ASSERT_THAT(tune("whole", {"--lora-rank", "2", "--max-steps", "4"}), EndedWith(0, "as the starting model hears it"));
  ASSERT_THAT(tune("parts", {"--lora-rank", "2", "--max-steps", "2"}), EndedWith(0));
  ASSERT_THAT(tune("parts", {"--lora-rank", "2", "--max-steps", "4", "--recompute"}),
              EndedWith(0, "resuming after step 2"));
  EXPECT_EQ(read_file(model("parts")), read_file(model("whole")));
  EXPECT_THAT(tune("parts", {"--lora-rank", "3", "--max-steps", "4"}), EndedWith(1, "lora-rank was 2"));
  int checkpoints = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(dir / "parts")) {
    if (!file.path().filename().string().starts_with("checkpoint-")) continue;
    ++checkpoints;
    const SafetensorsFile checkpoint(file.path());
    for (const auto& [name, entry] : checkpoint.entries()) EXPECT_THAT(name, Mentions(".lora_"));
    EXPECT_TRUE(transcript(file.path()).contains("text"));
  }
  EXPECT_GT(checkpoints, 0);
}

TEST_F(WhisperPrograms, AStoredLoraRunOpensAndGoesOn) {
  const std::string stored = fixture("models/format3-lora-run");
  for (const char* file : {"/model.safetensors", "/checkpoint-00000150.safetensors"})
    EXPECT_EQ(transcript(stored + file)["text"], "ab") << file;
  fs::copy(stored, dir / "run");
  ASSERT_THAT(tune("run", {"--lora-rank", "4", "--epochs", "151", "--language", "ja"}),
              EndedWith(0, "resuming after step 150"));
  EXPECT_EQ(transcript(model("run"))["text"], "ab");
}

TEST_F(WhisperPrograms, P6ARowThatDoesNotFitAWindowIsNamedAndNeverCut) {
  const std::string rows = short_rows + clip("long.wav", tones_for("abcde abcde abcde"), "abcde") +
                           "ab.wav,zzzzzzzzzzzzzzzzzzzzzzzzzzzzzz\n";
  EXPECT_THAT(tune("run", {"--train-manifest", manifest("unfit.csv", rows), "--max-steps", "1", "--language", "en"}),
              EndedWith(0, "line 4", "split it into rows", "line 5", "split the clip and its text"));
  EXPECT_THAT(tune("other", {"--language", "klingon"}), EndedWith(2, "klingon", "de en ja"));
}

TEST_F(WhisperPrograms, LoraAdaptsOtherArchitecturesAndSaysWhereItCannot) {
  const auto adapt = [&](const std::string& folder, const Words& options) {
    return run(Words{built("bin/dsengine-train"), "--train-manifest",
                     manifest("cat.csv", clip("cat.wav", tones_for("abcde abcde"), "cat")), "--save-folder",
                     dir / folder, "--lora-rank", "2", "--max-steps", "2"} +
               options);
  };
  ASSERT_THAT(adapt("conformer", {"--finetune-from", fixture("parakeet/4x")}), EndedWith(0, "all but the adapters"));
  EXPECT_THAT(convert({model("conformer"), dir / "adapter/", "--adapter"}), EndedWith(0));
  EXPECT_EQ(transcript(dir / "adapter")["words"], transcript(model("conformer"))["words"]);
  EXPECT_THAT(tune("rnn", {"--finetune-from", trained_model, "--lora-rank", "2"}), EndedWith(2, "has none"));
  EXPECT_THAT(adapt("scratch", {"--arch", "conformer"}), EndedWith(2, "--finetune-from"));
}

TEST_F(WhisperPrograms, ItsOptionsAreSaidToHaveNoEffectOnOtherModels) {
  EXPECT_THAT(
      run({built("bin/dsengine-transcribe"), "--model-path", trained_model, "--language", "de", dir / "ab.wav"}),
      EndedWith(0, "--language has no effect"));
}

TEST_F(WhisperPrograms, TwoFilesAreScoredUnderANormalizer) {
  const Words files = {"--ref", dir.write("ref.txt", "u1 TWENTY ONE GREY CATS\n"), "--hyp",
                       dir.write("hyp.txt", "u1 21 gray cats.\n"), "--json"};
  const auto wer = [&](const Words& options) { return Json::parse(eval(files + options).out)["wer"]; };
  EXPECT_EQ(wer({"--normalizer", "english", "--spellings", dir.write("normalizer.json", R"({"grey": "gray"})")}), 0);
  EXPECT_EQ(wer({"--normalizer", "basic"}), 75);
}

}  // namespace
}  // namespace ds::test::whisper_programs_test
