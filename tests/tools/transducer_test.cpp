// Transducers, through the programs.
#include "common/strings.h"
#include "engine/io/safetensors.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::transducer_programs_test {
namespace {

class TransducerPrograms : public ProgramTest {
 protected:
  Finished transcribe(const std::string& model_path, const Words& options) const {
    return run(Words{built("bin/dsengine-transcribe"), "--model-path", model_path} + options);
  }
  // With so low a rate, the weights stay as they start.
  Finished start_from_parakeet(const std::string& folder, const Words& options) const {
    return run(Words{built("bin/dsengine-train"), "--finetune-from", fixture("parakeet/tdt"), "--train-manifest",
                     manifest("cat.csv", clip("cat.wav", tones_for("abcde abcde"), "cat жук")), "--save-folder",
                     dir / folder, "--lora-rank", "2", "--max-steps", "1", "--lr", "1e-30"} +
               options);
  }
};

TEST_F(TransducerPrograms, ACacheAwareOneLearnsAndStreamsInLinesThatDoNotGrow) {
  const std::string recipe =
      dir.write("live.yaml", R"({arch: transducer, features: log-mel, mel-bands: 16, hidden-size: 16,
      num-hidden-layers: 1, num-attention-heads: 2, intermediate-size: 32, conv-kernel-size: 3, subsampling-conv-channels: 4,
      decoder-hidden-size: 16, chunk-frames: 2, left-chunks: 1, ctc-loss-weight: 0.3, dropout: 0, epochs: 60, batch-size: 5, lr: 0.01})");
  ASSERT_THAT(run(bare_train_command("run", {"--config", recipe, "--threads", "1"})), EndedWith(0));
  EXPECT_LT(scores(model("run"), val_csv)["cer"], 10);
  EXPECT_LT(scores(model("run"), val_csv, {"--decoder", "beam"})["cer"], 10);
  EXPECT_LT(scores(model("run"), val_csv, {"--ctc-weight", "1"})["cer"], 10);

  std::string text = "abc";
  for (int i = 0; i < 60; ++i) text += " ed abc";
  clip("long.wav", tones_for(text), "");
  for (const Words& search : {Words{}, Words{"--decoder", "beam"}, Words{"--ctc-weight", "1"}}) {
    const Finished live = transcribe(model("run"), Words{"--stream", "--format", "json", dir / "long.wav"} + search);
    ASSERT_THAT(live, EndedWith(0));
    const std::vector<std::string_view> lines = split(trim(live.out), '\n');
    std::string settled;
    for (const std::string_view line : std::span(lines).first(lines.size() - 1)) {
      settled += Json::parse(line).value("settled", "");
      EXPECT_LT(line.size(), text.size() * 3 / 4);
    }
    EXPECT_GT(settled.size(), text.size() / 2);
    EXPECT_THAT(Json::parse(lines.back())["text"], ::testing::StartsWith(settled));
  }
  EXPECT_THAT(transcribe(model("run"), {"--stream", "--stream-delay", "1", dir / "val0.wav"}),
              EndedWith(0, "--stream-delay has no effect"));
}

TEST_F(TransducerPrograms, ANewVocabularyKeepsTheRowsOfSharedLabelsTheBlankAndTheDurations) {
  constexpr int64_t kWidth = 10, kBlank = 40, kDurations = 4;
  EXPECT_THAT(start_from_parakeet("unspelt", {}), EndedWith(1, "cannot spell", "--extend-labels"));
  const std::string alphabet = dir.write("labels.json", R"(["_", "ж", "у", "к", " ", "c", "a", "t"])");
  ASSERT_THAT(start_from_parakeet("run", {"--labels-path", alphabet}),
              EndedWith(0, "5 of 8 keep their weights", "all but the adapters and", "decoder.lstm.*"));
  const auto head_of = [](const std::string& path) { return SafetensorsFile(path).read("joint.head.weight"); };
  const std::vector<float> before = head_of(fixture("parakeet/tdt/model.safetensors")), after = head_of(model("run"));
  const auto rows = [](const std::vector<float>& all, int64_t first, int64_t count) {
    return std::vector(all.begin() + first * kWidth, all.begin() + (first + count) * kWidth);
  };
  const int64_t a = Json::parse(read_file(fixture("parakeet/tdt/tokenizer.json")))["model"]["vocab"]["a"];
  ASSERT_EQ(after.size(), (8 + kDurations) * kWidth);
  EXPECT_EQ(rows(after, 0, 1), rows(before, kBlank, 1));
  EXPECT_EQ(rows(after, 6, 1), rows(before, a, 1));
  EXPECT_EQ(rows(after, 8, kDurations), rows(before, kBlank + 1, kDurations));

  ASSERT_THAT(start_from_parakeet("extended", {"--extend-labels"}), EndedWith(0, "3 added"));
  EXPECT_EQ(rows(head_of(model("extended")), kBlank + 4, kDurations), rows(before, kBlank + 1, kDurations));

  ASSERT_THAT(start_from_parakeet("jumps", {"--extend-labels", "--durations", "1,4,6"}), EndedWith(0));
  const std::vector<float> jumps = head_of(model("jumps"));
  EXPECT_EQ(rows(jumps, 0, kBlank + 1), rows(before, 0, kBlank + 1));
  EXPECT_EQ(rows(jumps, kBlank + 4, 1), rows(before, kBlank + 2, 1));
  EXPECT_EQ(rows(jumps, kBlank + 5, 1), rows(before, kBlank + 4, 1));
}

TEST_F(TransducerPrograms, SaysThatItTakesNoLanguageAndStreamsInBuffers) {
  const std::string parakeet = fixture("parakeet/tdt_ctc.nemo"), audio = dir / "val0.wav";
  EXPECT_THAT(transcribe(parakeet, {"--language", "de", audio}), EndedWith(0, "--language has no effect", "--script"));
  EXPECT_THAT(transcribe(trained_model, {"--script", "Latin", audio}), EndedWith(0, "--script has no effect"));
  EXPECT_THAT(transcribe(parakeet, {"--stream", "--stream-delay", "0.4", audio}), EndedWith(0));
  EXPECT_THAT(transcribe(parakeet, {"--stream-delay", "0.4", audio}), EndedWith(2, "needs --stream"));
}

}  // namespace
}  // namespace ds::test::transducer_programs_test
