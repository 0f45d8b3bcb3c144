#include "tools/eval/score_texts.h"

#include <map>

#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::cli {
namespace {

struct Line {
  std::string id, text;
  int64_t number = 0;
};

struct Transcripts {
  std::vector<Line> lines;
  std::map<std::string, size_t> by_id;
};

Transcripts read_transcripts(const TextFile& file) {
  const std::string& path = file.path;
  Transcripts all;
  int64_t number = 0;
  for (const std::string_view raw : split(file.text, '\n')) {
    ++number;
    if (!data::is_utf8(raw)) fail("{} line {}: the text is not UTF-8; save the file in that encoding", path, number);
    const std::string line = data::normalize_text(raw);
    if (line.empty()) continue;
    const size_t space = line.find(' ');
    Line parsed{.id = line.substr(0, space),
                .text = space == std::string::npos ? "" : line.substr(space + 1),
                .number = number};
    const auto [earlier, is_new] = all.by_id.emplace(parsed.id, all.lines.size());
    if (!is_new) {
      fail("{} line {}: the id \"{}\" is also on line {}. Each line must be `id text`.", path, number, parsed.id,
           all.lines[earlier->second].number);
    }
    all.lines.push_back(std::move(parsed));
  }
  return all;
}

}  // namespace

Evaluation score_texts(const TextFile& reference, const TextFile& hypothesis, bool strict, const Warn& warn) {
  const Transcripts references = read_transcripts(reference);
  const Transcripts hypotheses = read_transcripts(hypothesis);
  if (references.lines.empty()) fail("{} holds no references", reference.path);
  for (const Line& line : hypotheses.lines) {
    if (!references.by_id.contains(line.id)) {
      fail("{} line {}: the id \"{}\" is not in {}", hypothesis.path, line.number, line.id, reference.path);
    }
  }

  Evaluation evaluation;
  for (const Line& line : references.lines) {
    const auto found = hypotheses.by_id.find(line.id);
    const bool missing = found == hypotheses.by_id.end();
    if (missing) {
      const std::string problem =
          fmt::format("{} line {}: the id \"{}\" is not in {}", reference.path, line.number, line.id, hypothesis.path);
      if (strict) throw Error(problem);
      warn(problem + ", so its words count as deleted");
    }
    evaluation.add(
        {.id = line.id, .reference = line.text, .hypothesis = missing ? "" : hypotheses.lines[found->second].text});
  }
  return evaluation;
}

}  // namespace ds::cli
