#include "data/text/written_transcript.h"

#include <algorithm>
#include <vector>

#include "common/error.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/text/subtitles.h"
#include "data/text/unicode.h"

namespace ds::data {

std::filesystem::path transcript_named(const std::filesystem::path& stem) {
  for (const std::string_view ending : kTranscriptEndings) {
    std::filesystem::path file = stem.string().append(ending);
    if (std::error_code unreachable; std::filesystem::exists(file, unreachable)) return file;
  }
  return stem.string() + ".txt";
}

void require_utf8(std::string_view name, std::string_view text) {
  if (is_utf8(text)) return;
  const std::vector<std::string_view> lines = split(text, '\n');
  fail("{} is not UTF-8 in line {}; save it as UTF-8", name,
       std::ranges::find_if_not(lines, is_utf8) - lines.begin() + 1);
}

std::string read_transcript(const std::filesystem::path& path) {
  TextStream file(path);
  return read_transcript(file);
}

std::string read_transcript(TextStream& file) {
  // Many are read at once, and a wrong column may name anything.
  const std::string_view text = file.peek(kMostLineBytes + 1);
  if (text.size() > kMostLineBytes)
    fail("{} is longer than the limit of {} MiB for a transcript", file.name(), kMostLineBytes >> 20);
  require_utf8(file.name(), text);
  if (!has_subtitles(text)) return std::string(text);
  std::string words;
  for (const Subtitle& cue : parse_subtitles(text)) {
    for (const std::string& line : cue.lines) words.append(line).push_back('\n');
  }
  return words;
}

}  // namespace ds::data
