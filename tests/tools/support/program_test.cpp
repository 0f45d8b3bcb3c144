#include "tests/tools/support/program_test.h"

#include <algorithm>

#include "common/strings.h"

namespace ds::test {

std::string ProgramTest::unreadable_rows() const {
  dir.write("empty.wav", "");
  dir.write("notes.wav", "These are notes, not a recording of any kind at all.");
  return "empty.wav,a\n" + clip("header.wav", {}, "b") + "notes.wav,c\nabsent.wav,d\n";
}

Words ProgramTest::train_command(const std::string& folder, const Words& options) const {
  Words command = {built("bin/dsengine-train"),
                   "--config",
                   fixture("tones.yaml"),
                   "--save-folder",
                   dir / folder,
                   "--devices",
                   "cpu",
                   "--threads",
                   "1"};
  if (std::find(options.begin(), options.end(), "--train-manifest") == options.end())
    command = command + Words{"--train-manifest", train_csv};
  return command + options;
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
