#include "tests/support/sclite.h"

#include <cstdlib>
#include <sstream>

#include "common/error.h"

namespace ds::test {
namespace {

// A line for each text, ending in an id of the form (speaker-utterance).
std::string transcript_lines(const std::vector<std::string>& texts) {
  std::string lines;
  for (size_t i = 0; i < texts.size(); ++i) lines += fmt::format("{} (all-{:07})\n", texts[i], i);
  return lines;
}

}  // namespace

bool has_sclite() { return std::system("command -v sctk >/dev/null") == 0; }

std::vector<ScliteCounts> run_sclite(const std::vector<std::string>& references,
                                     const std::vector<std::string>& hypotheses) {
  const TempDir folder;
  folder.write("ref.trn", transcript_lines(references));
  folder.write("hyp.trn", transcript_lines(hypotheses));
  const std::string command = fmt::format(
      "cd '{}' && sctk sclite -r ref.trn trn -h hyp.trn trn -i spu_id -s -e utf-8 -o pralign stdout >report 2>&1",
      folder.path().string());
  const int status = std::system(command.c_str());
  const std::string report = read_file(folder / "report");

  constexpr std::string_view kScores = "Scores: (#C #S #D #I)";
  std::vector<ScliteCounts> all;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(kScores)) continue;
    ScliteCounts& counts = all.emplace_back();
    std::istringstream(line.substr(kScores.size())) >> counts.correct >> counts.substitutions >> counts.deletions >>
        counts.insertions;
  }
  if (status != 0 || all.size() != references.size()) fail("sclite failed:\n{}", report);
  return all;
}

}  // namespace ds::test
