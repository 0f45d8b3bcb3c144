#include "data/timed/timed_text.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/text/subtitles.h"
#include "data/text/written_transcript.h"
#include "data/timed/captions.h"
#include "data/timed/elan.h"
#include "data/timed/textgrid.h"

namespace ds::data {
namespace {

constexpr size_t kMostTimedBytes = size_t{64} << 20, kMostSubtitleBytes = size_t{8} << 20;
// Editors round times to a video's frames.
constexpr double kOverlapTolerance = 0.05;

void require_size(std::string_view name, std::string_view text, size_t most) {
  if (text.size() > most) fail("{} is longer than the limit of {} MiB for its format", name, most >> 20);
}

void mark_impossible_times(std::vector<Cue>& cues) {
  constexpr double kLatestCueEnd = 1e7;
  for (Cue& cue : cues) {
    if (!cue.problem.empty()) continue;
    if (cue.start < 0 || cue.end > kLatestCueEnd) {
      cue.problem = fmt::format("the cue runs from {:g} to {:g} s, outside any recording", cue.start, cue.end);
    } else if (cue.end < cue.start) {
      cue.problem = fmt::format("the cue runs backward, from {:.3f} to {:.3f} s", cue.start, cue.end);
    } else if (cue.end == cue.start) {
      cue.problem = fmt::format("the cue at {:.3f} s lasts no time", cue.start);
    }
  }
}

// Going from the last cue to the first keeps the most: one mistyped time costs one cue, however many it covers.
void mark_overlaps(std::vector<Cue>& cues) {
  std::map<std::string_view, const Cue*> next_of;
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14, which builds the fuzzers, cannot compile GCC's views
  for (auto cue = cues.rbegin(); cue != cues.rend(); ++cue) {
    if (!cue->problem.empty()) continue;
    const Cue*& next = next_of[cue->speaker];
    if (next == nullptr || cue->end <= next->start + kOverlapTolerance) {
      next = &*cue;
      continue;
    }
    cue->problem = fmt::format("the cue from {:.3f} to {:.3f} s overlaps that of line {}, which starts at {:.3f} s",
                               cue->start, cue->end, next->line, next->start);
  }
}

TimedText parse_by_format(std::string_view name, std::string_view text) {
  const TimedFormat format = timed_format_of(text);
  if (format == TimedFormat::textgrid) return speech_of_tiers(name, parse_textgrid(name, text));
  if (format == TimedFormat::elan) {
    ElanDocument document = parse_elan(name, text);
    TimedText speech = speech_of_tiers(name, std::move(document.tiers));
    speech.media = std::move(document.media);
    return speech;
  }
  require_size(name, text, kMostSubtitleBytes);
  if (!has_subtitles(text)) fail("{} has no cues: it is not SRT, WebVTT, a TextGrid or an ELAN file", name);
  return speech_of_captions(parse_subtitles(text));
}

}  // namespace

TimedFormat timed_format_of(std::string_view opening) {
  constexpr size_t kHeadBytes = 4096;
  const std::string_view head = trim(opening).substr(0, kHeadBytes);
  const auto has = [&](std::string_view mark) { return head.find(mark) != std::string_view::npos; };
  if ((head.starts_with("File type") && has("\"ooTextFile")) || head.starts_with("\"ooTextFile") ||
      head.starts_with("\"Praat chronological"))
    return TimedFormat::textgrid;
  if (head.starts_with("<?xml") || (head.starts_with('<') && has("ANNOTATION_DOCUMENT"))) return TimedFormat::elan;
  return has_subtitles(head) ? TimedFormat::subtitles : TimedFormat::none;
}

TimedText parse_timed_text(std::string_view name, std::string_view text) {
  require_size(name, text, kMostTimedBytes);
  require_utf8(name, text);
  TimedText timed = parse_by_format(name, text);
  mark_impossible_times(timed.cues);
  std::ranges::stable_sort(timed.cues, {}, &Cue::start);
  mark_overlaps(timed.cues);
  return timed;
}

TimedText read_timed_text(const std::filesystem::path& path) {
  TextStream file(path);
  return read_timed_text(file);
}

TimedText read_timed_text(TextStream& file) {
  file.allow_long_lines();  // XML may be one
  return parse_timed_text(file.name(), file.peek(kMostTimedBytes + 1));
}

TimedText timed_for(const std::filesystem::path& recording, TimedText text) {
  const auto is_it = [&](const std::filesystem::path& path) { return path.filename() == recording.filename(); };
  const auto media = std::ranges::find_if(
      text.media, [&](const LinkedMedia& linked) { return std::ranges::any_of(linked.paths, is_it); });
  if (media == text.media.end()) return text;
  for (Cue& cue : text.cues) {
    cue.start += media->origin;
    cue.end += media->origin;
  }
  return text;
}

std::string named_lines(std::vector<int64_t> lines) {
  constexpr size_t kMostNamed = 50;
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  std::string text = lines.size() == 1 ? "line " : "lines ";
  for (size_t i = 0; i < std::min(lines.size(), kMostNamed); ++i)
    text += fmt::format("{}{}", i == 0 ? "" : i + 1 == lines.size() ? " and " : ", ", lines[i]);
  return lines.size() > kMostNamed ? fmt::format("{} and {} more", text, lines.size() - kMostNamed) : text;
}

std::vector<int64_t> lines_with_crosstalk(const std::vector<Cue>& cues) {
  std::vector<int64_t> lines;
  const Cue* last_to_end = nullptr;
  for (const Cue& cue : cues) {
    if (!cue.problem.empty()) continue;
    if (last_to_end != nullptr && last_to_end->end > cue.start + kOverlapTolerance)
      lines.insert(lines.end(), {last_to_end->line, cue.line});
    if (last_to_end == nullptr || cue.end > last_to_end->end) last_to_end = &cue;
  }
  return lines;
}

}  // namespace ds::data
