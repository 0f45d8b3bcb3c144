#include "data/text/subtitles.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/strings.h"
#include "data/text/pattern.h"

namespace ds::data {
namespace {

constexpr std::string_view kClockCharacters = "0123456789:., \t", kArrow = "-->";

bool is_webvtt(std::string_view text) { return trim(text).starts_with("WEBVTT"); }

bool is_cue_number(std::string_view line) {
  return !line.empty() && line.find_first_not_of("0123456789") == std::string_view::npos;
}

// "00:01:02,500 --> 00:01:04,000", and then perhaps where to show the cue.
bool is_cue_timing(std::string_view line) {
  const size_t arrow = line.find_first_not_of(kClockCharacters);
  if (line.find(':') >= arrow || arrow == std::string_view::npos || !line.substr(arrow).starts_with(kArrow))
    return false;
  const std::string_view end = line.substr(arrow + kArrow.size());
  return end.find(':') < end.find_first_not_of(kClockCharacters);
}

// Mistyped times must not become the words of the cue before.
bool is_meant_as_timing(std::string_view line) {
  static const Pattern kMistyped(R"(^\s*+-?\d++:\d++[:.,]\S*+\s*+[-–—>]|-->\s*+-?\d++:\d++[:.,]\d)");
  return is_cue_timing(line) || (line.find(':') != std::string_view::npos && kMistyped.is_in(line));
}

// H:MM:SS or M:SS, with any fraction.
std::optional<double> clock_seconds(std::string_view text) {
  std::string clock(trim(text));
  std::replace(clock.begin(), clock.end(), ',', '.');
  const std::vector<std::string_view> parts = split(clock, ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    double value = 0;
    const char* end = parts[i].data() + parts[i].size();
    const auto result = std::from_chars(parts[i].data(), end, value);
    if (result.ec != std::errc() || result.ptr != end || (i > 0 && value >= 60)) return std::nullopt;
    seconds = 60 * seconds + value;
  }
  return seconds;
}

Subtitle cue_timed_by(std::string_view line, int64_t number) {
  if (!is_cue_timing(line)) return {.line = number};
  const size_t arrow = line.find(kArrow);
  const std::string_view end = trim(line.substr(arrow + kArrow.size()));
  return {.line = number,
          .start = clock_seconds(line.substr(0, arrow)),
          .end = clock_seconds(end.substr(0, end.find_first_of(" \t")))};
}

// Not all that is in angle brackets, since transcripts have <unk> and <noise>.
std::string without_markup(std::string text) {
  if (text.find_first_of("<{&") == std::string::npos) return text;
  static const std::pair<Pattern, std::string_view> kReplacements[] = {
      {Pattern(R"((?i)<rt>[^<>]*|</?(?:[biucsv]|em|strong|span|font|lang|ruby|rt)(?:[ \t.][^<>]*)?>|<[0-9:.]+>|)"
               R"(\{\\[^{}]*\}|\{/?[biu]\}|&lrm;|&rlm;)"),
       ""},
      {Pattern("(?i)<br ?/?>|&nbsp;"), " "},
      {Pattern("(?i)&lt;"), "<"},
      {Pattern("(?i)&gt;"), ">"},
      {Pattern("(?i)&quot;"), "\""},
      {Pattern("(?i)&apos;|&#0?39;|&#x27;"), "'"},
      {Pattern("(?i)&amp;"), "&"}};
  for (const auto& [pattern, replacement] : kReplacements) text = pattern.replaced(text, replacement);
  return text;
}

void add_line(std::string_view line, Subtitle& cue) {
  constexpr size_t kMostVoices = 64;
  static const Pattern kVoice(R"(^[vV](?:\.[^\s>]*+)?[ \t]++([^>]+)>)");
  for (const std::string_view tag : split(line, '<')) {
    if (tag.data() == line.data() || cue.voices.size() == kMostVoices) continue;
    const std::string voice(trim(without_markup(kVoice.first_in(tag, 1).value_or(""))));
    if (!voice.empty() && std::ranges::find(cue.voices, voice) == cue.voices.end()) cue.voices.push_back(voice);
  }
  const std::string plain = without_markup(std::string(line));
  if (!trim(plain).empty()) cue.lines.emplace_back(trim(plain));
}

// How many of its first lines are the last ones of the cue before.
int64_t repeated_lines(const Subtitle& before, const Subtitle& cue) {
  constexpr int64_t kMostRows = 4;
  int64_t count = std::min({std::ssize(before.lines), std::ssize(cue.lines), kMostRows});
  while (count > 0 && !std::equal(before.lines.end() - count, before.lines.end(), cue.lines.begin())) --count;
  return count;
}

// Captions that roll up show a line again above the next one, or alone for an instant. People repeat themselves too, so
// it takes many such cues, or the times that automatic captions give each word.
void drop_rolled_lines(std::vector<Subtitle>& cues, bool times_words) {
  constexpr double kInstant = 0.05;
  std::vector<int64_t> repeated(cues.size());
  size_t rolled = 0;
  for (size_t i = 1; i < cues.size(); ++i) {
    const Subtitle& cue = cues[i];
    repeated[i] = repeated_lines(cues[i - 1], cue);
    const bool is_instant = cue.start && cue.end && *cue.end - *cue.start < kInstant;
    if (repeated[i] > 0 && (repeated[i] < std::ssize(cue.lines) || is_instant)) ++rolled;
  }
  if (!times_words && (rolled < 2 || 3 * rolled < cues.size())) return;
  for (size_t i = 1; i < cues.size(); ++i)
    cues[i].lines.erase(cues[i].lines.begin(), cues[i].lines.begin() + repeated[i]);
}

}  // namespace

bool has_subtitles(std::string_view text) {
  return is_webvtt(text) || std::ranges::any_of(split(text, '\n'), is_cue_timing);
}

std::vector<Subtitle> parse_subtitles(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const bool webvtt = is_webvtt(text);
  std::vector<Subtitle> cues;
  bool in_cue = !webvtt;  // only WebVTT has blocks that are no cues
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(lines[i]), word = line.substr(0, line.find_first_of(" \t"));
    if (line.empty()) continue;
    const bool starts_block = i == 0 || lines[i - 1].empty();
    if (webvtt && starts_block && (word == "NOTE" || word == "STYLE" || word == "REGION" || word == "WEBVTT"))
      in_cue = false;
    const bool may_name_cue = (webvtt && starts_block) || is_cue_number(line);
    if (is_cue_timing(line) || (in_cue && is_meant_as_timing(line))) {
      in_cue = true;
      cues.push_back(cue_timed_by(line, static_cast<int64_t>(i) + 1));
    } else if (in_cue && !(may_name_cue && i + 1 < lines.size() && is_meant_as_timing(lines[i + 1]))) {
      add_line(line, cues.empty() ? cues.emplace_back() : cues.back());
    }
  }
  drop_rolled_lines(cues, /*times_words=*/text.find("><c>") != std::string_view::npos);
  return cues;
}

}  // namespace ds::data
