// Ready features, subwords and global normalisation, from training through the model file to dsengine-eval.
#include "common/strings.h"
#include "data/corpus/corpus.h"
#include "data/features/feature_extractor.h"
#include "engine/io/safetensors.h"
#include "tests/support/archive.h"
#include "tests/tools/support/program_test.h"

namespace ds::test::inputs_test {
namespace {

class Inputs : public ProgramTest {
 protected:
  // Dumps a manifest as ESPnet does, with the features of tones.yaml if there are 16 bands. Returns its data.json.
  std::string dump(const std::string& csv, const std::string& folder, int bands) const {
    const data::FeatureExtractor features({.front_end = &data::kLogMel, .sample_rate = kToneRate, .mel_bands = bands});
    std::string archive, index, text;
    Json entries;
    for (const data::Utterance& utterance : data::Corpus::read({csv}, kToneRate, 1, [](const std::string&) {})) {
      const std::string id(utterance.id);
      const std::vector<float> values = features(data::read_samples(utterance, kToneRate));
      const std::string place = fmt::format("feats.ark:{}", append_matrix(archive, id, values, bands));
      std::string tokens;
      for (const char letter : utterance.text) tokens += fmt::format("{} ", letter == ' ' ? 2 : 3 + letter - 'a');
      entries[id]["input"][0] = {{"feat", place}, {"shape", {values.size() / bands, bands}}};
      entries[id]["output"][0] = {{"text", utterance.text}, {"tokenid", tokens}};
      index += fmt::format("{} {}\n", id, place);
      text += fmt::format("{} {}\n", id, utterance.text);
    }
    dir.write(folder + "/feats.ark", archive);
    dir.write(folder + "/feats.scp", index);
    dir.write(folder + "/text", text);
    return dir.write(folder + "/data.json", Json{{"utts", entries}}.dump(4));
  }
  std::string stored(const std::string& folder, const std::string& key) const {
    return SafetensorsFile(model(folder)).metadata().at(key);
  }
  static Finished tokenizer(const Words& options) {
    return run(Words{built("bin/dsengine-data"), "tokenizer"} + options);
  }

  const std::string units = dir.write("units.txt", "<unk> 1\n<space> 2\na 3\nb 4\nc 5\nd 6\ne 7\n");
};

TEST_F(Inputs, ADataJsonTrainsAModelOfItsWidthThatRefusesAudio) {
  const std::string train_json = dump(train_csv, "train", 20), val_json = dump(val_csv, "val", 20);
  ASSERT_THAT(train("run", {"--train-manifest", train_json, "--val-manifest", val_json, "--dict", units, "--epochs",
                            "12", "--gain-perturb", "--features", "ready"}),
              EndedWith(0, "ready ones of width 20, with --normalize none", "no effect from --gain-perturb"));
  EXPECT_THAT(train("run", {"--train-manifest", train_json, "--features", "ready", "--normalize", "utterance"}),
              EndedWith(1, "ready feature normalization was none and is now utterance"));
  const Json result = scores(model("run"), val_json);
  EXPECT_LT(result["cer"], 10);
  EXPECT_EQ(scores(model("run"), dir / "val")["cer"], result["cer"]);
  EXPECT_EQ(scores(model("run"), dir / "val/feats.scp")["cer"], result["cer"]);

  const auto on = [&](const std::string& manifest) {
    return eval({"--model-path", model("run"), "--test-manifest", manifest, "--devices", "cpu"});
  };
  EXPECT_THAT(on(val_csv), EndedWith(1, "val.csv line 2", "is audio", "ready features of width 20"));
  EXPECT_THAT(on(dump(val_csv, "narrow", 16)), EndedWith(1, "narrow/feats.ark", "width 16", "takes 20"));
  const std::string archive = read_file(dir / "val/feats.ark");
  dir.write("val/feats.ark", archive.substr(0, archive.size() - 1));
  EXPECT_THAT(on(val_json), EndedWith(1, "skipped \"val", "data.json line", "val/feats.ark", "cut short"));
}

TEST_F(Inputs, AModelWithAFrontEndGetsTheSameFromAudioAndFromItsDump) {
  const std::string index = std::filesystem::path(dump(train_csv, "train", 16)).replace_filename("feats.scp");
  const Words options = {"--max-steps", "4", "--spec-augment"};
  ASSERT_THAT(train("audio", options + Words{"--batch-size", "40"}), EndedWith(0));
  EXPECT_EQ(scores(model("audio"), index)["utterances"], scores(model("audio"), train_csv)["utterances"]);
  ASSERT_THAT(train("dump", options + Words{"--batch-size", "40", "--train-manifest", index}), EndedWith(0));
  EXPECT_EQ(stored("dump", "feature_options"), stored("audio", "feature_options"));
  EXPECT_NEAR(metrics("dump")[0]["loss"].get<double>(), metrics("audio")[0]["loss"].get<double>(), 1e-3);
}

TEST_F(Inputs, ADumpIsNormalisedAgainOnlyOnRequest) {
  std::string archive;
  const size_t offset = append_matrix(archive, "", std::vector<float>(2 * 21, 7), 21);
  const Words options = {"--arch",           "hybrid",
                         "--elayers",        "1",
                         "--eunits",         "4",
                         "--eprojs",         "4",
                         "--dunits",         "4",
                         "--adim",           "4",
                         "--max-steps",      "1",
                         "--train-manifest", dump(train_csv, "train", 20),
                         "--cmvn-path",      dir.write("cmvn.ark", archive.substr(offset))};
  const auto with = [&](const std::string& folder, const Words& more) {
    return run(bare_train_command(folder, options + more));
  };
  EXPECT_THAT(with("wrong", {"--features", "kaldi-fbank", "--mel-bands", "17", "--normalize", "global"}),
              EndedWith(2, "kaldi-fbank has width 17", "width 20", "--features ready"));
  EXPECT_THAT(with("plain", {}), EndedWith(0, "--cmvn-path has no effect", "with --normalize none"));
  EXPECT_FALSE(SafetensorsFile(model("plain")).metadata().contains("cmvn"));
  EXPECT_THAT(with("raw", {"--normalize", "global"}), EndedWith(0, "with --normalize global", "7 frames"));
  EXPECT_THAT(with("both", {"--features", "kaldi-fbank", "--mel-bands", "20"}),
              EndedWith(0, "taken as they are", "statistics will be for audio"));
}

TEST_F(Inputs, ATokenizerTravelsInTheModelFile) {
  const std::string pieces = dir / "pieces.model";
  const Finished learnt =
      tokenizer({"--manifest", train_csv, "--model-type", "bpe", "--vocab-size", "12", "--out", pieces});
  ASSERT_THAT(learnt, EndedWith(0));
  EXPECT_EQ(learnt.err, "");
  EXPECT_THAT(learnt.out, Mentions("12 pieces from 40 sentences"));
  ASSERT_THAT(train("run", {"--tokenizer", pieces, "--epochs", "20"}), EndedWith(0, "12 labels"));
  EXPECT_THAT(train("run", {"--epochs", "20"}), EndedWith(1, "different run", "labels was"));
  EXPECT_THAT(train("both", {"--tokenizer", pieces, "--dict", units}), EndedWith(2, "only one of"));
  std::filesystem::remove(pieces);
  EXPECT_LT(scores(model("run"), train_csv)["cer"], 10);

  const std::string text = dir.write("text.txt", "ab ba\n\xFF\n\u2581a\n");
  EXPECT_THAT(tokenizer({"--text", text, "--out", pieces}),
              EndedWith(1, "text.txt line 2", "line 3", "reserves", "--vocab-size is 1000"));
  EXPECT_FALSE(std::filesystem::exists(pieces));
  EXPECT_THAT(run({built("bin/dsengine-data"), "tokeniser"}), EndedWith(2, "tokenizer"));
}

TEST_F(Inputs, P5GlobalStatisticsAreStoredInheritedAndTheSameOnAnyThreadCount) {
  ASSERT_THAT(train("run", {"--normalize", "global", "--epochs", "12"}), EndedWith(0, "from the training set"));
  EXPECT_LT(scores(model("run"), val_csv)["cer"], 10);
  ASSERT_THAT(train("threads", {"--normalize", "global", "--max-steps", "1", "--threads", "3"}), EndedWith(0));
  EXPECT_EQ(stored("threads", "cmvn"), stored("run", "cmvn"));
  ASSERT_THAT(train("tuned", {"--finetune-from", model("run"), "--train-manifest", val_csv, "--max-steps", "1"}),
              EndedWith(0));
  EXPECT_EQ(stored("tuned", "cmvn"), stored("run", "cmvn"));

  const auto from_file = [&](float value) {
    std::string archive;
    const size_t offset = append_matrix(archive, "", std::vector<float>(2 * 17, value), 17);
    const std::string path = dir.write("cmvn.ark", archive.substr(offset));
    return train("file", {"--normalize", "global", "--cmvn-path", path, "--max-steps", "1", "--no-norm-vars"});
  };
  ASSERT_THAT(from_file(7), EndedWith(0, "7 frames"));
  EXPECT_THAT(stored("file", "cmvn"), testing::StartsWith("7 7 "));
  EXPECT_THAT(from_file(8), EndedWith(1, "different run", "CMVN statistics was"));
}

}  // namespace
}  // namespace ds::test::inputs_test
