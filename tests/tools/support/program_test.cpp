#include "tests/tools/support/program_test.h"

#include <algorithm>

#include "common/strings.h"

namespace ds::test {

std::string ProgramTest::unreadable_rows() const {
  dir.write("empty.wav", "");
  dir.write("notes.wav", "These are notes, not a recording of any kind at all.");
  return "empty.wav,a\n" + clip("header.wav", {}, "b") + "notes.wav,c\nabsent.wav,d\n";
}

Words ProgramTest::bare_train_command(const std::string& folder, const Words& options) const {
  Words command = {built("bin/dsengine-train"), "--save-folder", dir / folder, "--devices", "cpu", "--sample-rate",
                   std::to_string(kToneRate)};
  if (std::find(options.begin(), options.end(), "--train-manifest") == options.end())
    command = command + Words{"--train-manifest", train_csv};
  return command + options;
}

Words ProgramTest::train_command(const std::string& folder, const Words& options) const {
  return bare_train_command(folder, Words{"--config", fixture("tones.yaml"), "--threads", "1"} + options);
}

Words ProgramTest::reported_hybrid_options() const {
  return {"--arch",        "hybrid",    "--train-manifest", manifest("six.csv", write_tone_clips(dir, "six", 6)),
          "--etype",       "vggblstmp", "--elayers",        "4",
          "--eunits",      "320",       "--eprojs",         "320",
          "--dlayers",     "1",         "--dunits",         "300",
          "--atype",       "location",  "--aconv-chans",    "10",
          "--aconv-filts", "100",       "--mtlalpha",       "0.5",
          "--optimizer",   "adadelta",  "--batch-size",     "5",
          "--epochs",      "1"};
}

Words ProgramTest::narrow_hybrid_options() {
  return {"--arch",      "hybrid",    "--features", "log-mel",  "--mel-bands", "8",        "--etype",
          "blstmp",      "--elayers", "1",          "--eunits", "8",           "--eprojs", "8",
          "--subsample", "1_1",       "--mtlalpha", "1",        "--precision", "bf16"};
}

void ProgramTest::expect_same_steps(const std::string& folder, const std::string& other,
                                    const std::vector<int>& utterances) const {
  const std::vector<Json> found = metrics(folder, "grad_norm"), expected = metrics(other, "grad_norm");
  ASSERT_EQ(found.size(), expected.size());
  std::vector<int> sizes;
  for (size_t step = 0; step < found.size(); ++step) {
    sizes.push_back(found[step]["utterances"]);
    for (const char* key : {"loss", "grad_norm", "utterances"}) {
      EXPECT_NEAR(found[step][key], expected[step][key], 1e-4 * expected[step][key].get<double>()) << key;
    }
  }
  EXPECT_THAT(sizes, ::testing::UnorderedElementsAreArray(utterances));
}

std::vector<Json> ProgramTest::metrics(const std::string& folder, const std::string& key) const {
  const std::string text = read_file(dir / folder / "metrics.jsonl");
  std::vector<Json> lines;
  for (const std::string_view line : split(trim(text), '\n')) {
    if (Json parsed = Json::parse(line); parsed.contains(key)) lines.push_back(std::move(parsed));
  }
  return lines;
}

Json ProgramTest::scores(const std::string& model_path, const std::string& manifest_path, const Words& options) {
  const Finished finished =
      eval(Words{"--model-path", model_path, "--test-manifest", manifest_path, "--devices", "cpu", "--json"} + options);
  if (finished.status != 0) fail("dsengine-eval failed: {}", finished.err);
  return Json::parse(finished.out);
}

void PrintTo(const Finished& finished, std::ostream* out) {
  *out << "status " << finished.status << "\n" << finished.err << finished.out;
}

}  // namespace ds::test
