#include "data/text/written_transcript.h"

#include <unicode/regex.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "common/error.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

bool is_cue_number(std::string_view line) { return line.find_first_not_of("0123456789") == std::string_view::npos; }

// "00:01:02,500 --> 00:01:04,000", and then perhaps where to show the cue.
bool is_cue_timing(std::string_view line) {
  const size_t arrow = line.find_first_not_of("0123456789:., \t");
  if (line.find(':') >= arrow || arrow == std::string_view::npos || !line.substr(arrow).starts_with("-->"))
    return false;
  const std::string_view end = line.substr(arrow + 3);
  return end.find(':') < end.find_first_not_of("0123456789:., \t");
}

// Not all that is in angle brackets, since transcripts have <unk> and <noise>.
std::string without_cue_markup(const std::string& cues) {
  constexpr std::pair<const char16_t*, const char16_t*> kReplacements[] = {
      {uR"(<rt>[^<>]*|</?(?:[biucv]|font|lang|ruby|rt)(?:[ \t.][^<>]*)?>|<[0-9:.]+>|\{\\[^{}]*\}|&lrm;|&rlm;)", u""},
      {u"<br ?/?>|&nbsp;", u" "},
      {u"&lt;", u"<"},
      {u"&gt;", u">"},
      {u"&quot;", u"\""},
      {u"&apos;|&#0?39;|&#x27;", u"'"},
      {u"&amp;", u"&"}};
  icu::UnicodeString text = icu::UnicodeString::fromUTF8(cues);
  UErrorCode status = U_ZERO_ERROR;
  for (const auto& [pattern, replacement] : kReplacements) {
    icu::RegexMatcher matcher(pattern, text, UREGEX_CASE_INSENSITIVE, status);
    text = matcher.replaceAll(replacement, status);
  }
  if (U_FAILURE(status) != 0) fail("the subtitles' markup cannot be removed: {}", u_errorName(status));
  std::string plain;
  return text.toUTF8String(plain);
}

std::string text_of_cues(const std::vector<std::string_view>& lines, bool is_webvtt) {
  std::string cues;
  bool in_cue = !is_webvtt;  // only WebVTT has blocks that are no cues
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]), word = line.substr(0, line.find_first_of(" \t"));
    const bool starts_block = i == 0 || lines[i - 1].empty();
    const bool names_cue =
        i + 1 < lines.size() && is_cue_timing(lines[i + 1]) && ((is_webvtt && starts_block) || is_cue_number(line));
    if (is_webvtt && starts_block && (word == "NOTE" || word == "STYLE" || word == "REGION" || word == "WEBVTT"))
      in_cue = false;
    if (is_cue_timing(line)) {
      in_cue = true;
    } else if (in_cue && !names_cue) {
      cues.append(line).push_back('\n');
    }
  }
  // Automatic captions, which time each word, show a line again in the next cues while it rolls up.
  const bool rolls = cues.find("><c>") != std::string::npos;
  const std::string plain = without_cue_markup(cues);
  std::string text;
  std::string_view previous;
  for (const std::string_view line : split(plain, '\n')) {
    if (trim(line).empty() || (rolls && trim(line) == previous)) continue;
    text.append(previous = trim(line)).push_back('\n');
  }
  return text;
}

}  // namespace

std::filesystem::path transcript_named(const std::filesystem::path& stem) {
  for (const std::string_view ending : kTranscriptEndings) {
    std::filesystem::path file = stem.string().append(ending);
    if (std::error_code unreachable; std::filesystem::exists(file, unreachable)) return file;
  }
  return stem.string() + ".txt";
}

std::string read_transcript(const std::filesystem::path& path) {
  // Many are read at once, and a wrong column may name anything.
  TextStream file(path);
  const std::string_view text = file.peek(kMostLineBytes + 1);
  if (text.size() > kMostLineBytes)
    fail("{} is longer than the limit of {} MiB for a transcript", file.name(), kMostLineBytes >> 20);
  const std::vector<std::string_view> lines = split(text, '\n');
  if (const auto bad = std::find_if_not(lines.begin(), lines.end(), is_utf8); bad != lines.end())
    fail("{} is not UTF-8 in line {}; save it as UTF-8", file.name(), bad - lines.begin() + 1);
  const bool is_webvtt = trim(text).starts_with("WEBVTT");
  const bool has_cues = is_webvtt || std::any_of(lines.begin(), lines.end(), is_cue_timing);
  return has_cues ? text_of_cues(lines, is_webvtt) : std::string(text);
}

}  // namespace ds::data
