// The wordings of old run records that no stored run in tests/fixtures has.
#include <fmt/format.h>

#include "data/corpus/corpus.h"
#include "engine/model/model_file.h"
#include "engine/train/save_folder/run_record.h"
#include "tests/support/audio.h"
#include "tests/support/errors.h"
#include "tests/support/ffmpeg.h"
#include "tests/support/files.h"

namespace ds::test::migration_test {
namespace {

using ::testing::ElementsAre;

RunIdentity identity_in_format_2(const std::string& settings) {
  const std::string text =
      R"({"format": 2, "given": [], "checkpointed": true, "model_step": 1, "settings": {)" + settings + "}}";
  return RunRecord::parse(RunRecord::parse(text, "").text(), "").identity;
}

TEST(Migration, WordsBecomeData) {
  const RunIdentity identity = identity_in_format_2(R"(
      "begun in format": "2", "lr": "0.1", "first weights": "random", "tokenizer": "0123456789012345",
      "ready features": "width 83, --normalize none", "training set": "1,234,567 utterances with hash 00ab",
      "validation set": "1 utterance with hash 01cd and 20 utterances with hash 02ef",
      "validation audio": "hash 03 and hash 04", "voices": "none")");
  EXPECT_EQ(identity.settings, (Settings{{"lr", "0.1"},
                                         {"ready feature width", "83"},
                                         {"ready feature normalization", "none"},
                                         {"shuffle-window", "4294967295"},
                                         {"train-weights", ""},
                                         {"train-languages", ""},
                                         {"val-languages", ""}}));
  EXPECT_EQ(identity.model, (Fingerprints{{"first weights", {}}, {"tokenizer", {Fingerprint{"0123456789012345"}}}}));
  EXPECT_THAT(identity.data.at("training set"), ElementsAre(Fingerprint{"00ab", 1234567}));
  EXPECT_THAT(identity.data.at("validation set"), ElementsAre(Fingerprint{"01cd", 1}, Fingerprint{"02ef", 20}));
  EXPECT_THAT(identity.data.at("validation audio"), ElementsAre(Fingerprint{"03"}, Fingerprint{"04"}));
  EXPECT_THAT(identity.data.at("voices"), ElementsAre());
}

TEST(Migration, TheFormOfScoresBecomesOptions) {
  EXPECT_EQ(identity_in_format_2(R"("scored as": "NFKC, case folded with Turkish i, punctuation removed, )"
                                 R"(numbers spelt in tr")")
                .scoring,
            (Settings{{"unicode-form", "nfkc"},
                      {"text-case", "fold"},
                      {"turkish-i", "true"},
                      {"remove-punctuation", "true"},
                      {"remove-hyphens", "false"},
                      {"spell-numbers", "tr"}}));
}

TEST(Migration, ARunOfFormat1KnowsItsSegmentsOfOpus) {
  const TempDir dir;
  run_ffmpeg(dir.write("source.wav", wav_bytes(hiss(32000, 1))), "", dir / "source.opus");
  const auto rows = [&dir](const char* file, const char* end) {
    const std::string csv = fmt::format("audio,text,start,end\n{0},a,0.1234567,0.7654321\n{0},b,1,{1}\n", file, end);
    return data::Corpus::read({dir.write("rows.csv", csv)}, 16000, 1, [](const std::string& /*warning*/) {});
  };
  // That release counted them as it did those of the encoder's input.
  const std::string record = fmt::format(R"({{"model_step": 0, "settings": {{"max-steps": "0", "validation set": "none",
                                             "training set": "2 utterances with hash {:016x}"}}}})",
                                         rows("source.wav", "1.50003").fingerprint());
  const auto is_known = [&record](const data::Corpus& corpus) {
    const RunIdentity identity = RunRecord::parse(record, "", {.training_set = &corpus}).identity;
    return identity.data.at("training set").at(0) == Fingerprint::of(corpus.fingerprint(), 2);
  };
  EXPECT_TRUE(is_known(rows("source.opus", "1.50003")));
  EXPECT_FALSE(is_known(rows("source.opus", "1.6")));
}

TEST(Migration, ALaterFormatIsRefused) { EXPECT_THROW(RunRecord::parse(R"({"format": 4})", ""), LaterFormat); }

}  // namespace
}  // namespace ds::test::migration_test
