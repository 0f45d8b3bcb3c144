#include "data/timed/captions.h"

#include <algorithm>
#include <set>

#include "data/text/pattern.h"
#include "data/text/unicode.h"
#include "data/timed/spoken_text.h"

namespace ds::data {
namespace {

// A way in which a line may start with its speaker's name, which is group 1.
struct SpeakerLabel {
  const Pattern* pattern = nullptr;
  bool only_opens_cue = false;
};

std::vector<SpeakerLabel> labels_used_in(const std::vector<Subtitle>& subtitles) {
  static const Pattern kNumbered(R"(^\[((?i:speaker|channel)[ _]?\d[^\[\]]{0,30})\]:?)");
  static const Pattern kCapitals(R"(^(?:[-–]|>>)? ?(\p{Lu}[\p{Lu}\d .'_-]{1,30}):(?: |$))");
  static const Pattern kAnyName(R"(^(\p{L}[^:!?]{0,40}): )"), kSmallLetter(R"(\p{Ll})");
  size_t with_text = 0, with_name = 0, with_small_letters = 0;
  for (const Subtitle& subtitle : subtitles) {
    if (subtitle.lines.empty()) continue;
    ++with_text;
    with_name += subtitle.voices.empty() && kAnyName.is_in(subtitle.lines[0]) ? 1 : 0;
    with_small_letters += kSmallLetter.is_in(subtitle.lines.back()) ? 1 : 0;
  }
  std::vector<SpeakerLabel> labels = {{&kNumbered}};
  // Capitals stand out only among small letters. Other words before a colon are names only if most cues have them.
  if (2 * with_small_letters > with_text) labels.push_back({&kCapitals});
  if (with_name > 1 && 4 * with_name >= 3 * with_text) labels.push_back({&kAnyName, true});
  return labels;
}

Cue cue_of(const Subtitle& subtitle, const std::vector<SpeakerLabel>& labels) {
  static const Pattern kDash(R"(^(?:[-–—]|>>))");
  std::set<std::string> voices(subtitle.voices.begin(), subtitle.voices.end());
  bool changes_speaker = false;
  std::string text;
  for (std::string line : subtitle.lines) {
    const bool is_first = text.empty();
    changes_speaker = changes_speaker || (!is_first && kDash.is_in(line));
    for (const auto& [label, only_opens_cue] : labels) {
      const std::optional<std::string> name = label->first_in(line, 1);
      if (!name || (only_opens_cue && !is_first)) continue;
      changes_speaker = changes_speaker || (!is_first && voices.empty());
      voices.insert(*name);
      line = label->replaced(line);
      break;
    }
    text += line + '\n';
  }
  const bool has_one_voice = voices.size() == 1 && !changes_speaker;
  return {.start = subtitle.start.value_or(0),
          .end = subtitle.end.value_or(0),
          .text = spoken_text(text),
          .speaker = has_one_voice ? normalize_text(*voices.begin()) : "",
          .line = std::max<int64_t>(subtitle.line, 1)};
}

// Some automatic captions keep each line on the screen while the next one is spoken.
bool end_lingering_cues(std::vector<Cue>& cues) {
  const auto lingers = [&](size_t i) {
    const Cue &cue = cues[i], &next = cues[i + 1];
    return cue.speaker == next.speaker && cue.start < next.start && next.start < cue.end && cue.end <= next.end;
  };
  constexpr size_t kFewestToTell = 4;
  size_t lingering = 0;
  for (size_t i = 0; i + 1 < cues.size(); ++i) lingering += lingers(i) ? 1 : 0;
  if (lingering < kFewestToTell || 2 * lingering < cues.size()) return false;
  for (size_t i = 0; i + 1 < cues.size(); ++i) {
    if (lingers(i)) cues[i].end = cues[i + 1].start;
  }
  return true;
}

}  // namespace

TimedText speech_of_captions(const std::vector<Subtitle>& subtitles) {
  const std::vector<SpeakerLabel> labels = labels_used_in(subtitles);
  TimedText timed;
  std::vector<int64_t> out_of_order;
  for (const Subtitle& subtitle : subtitles) {
    Cue cue = cue_of(subtitle, labels);
    const Cue* before = timed.cues.empty() ? nullptr : &timed.cues.back();
    if (subtitle.line == 0 && !cue.text.empty()) {
      timed.notes.emplace_back("the text above the first cue is left out");
      continue;
    }
    if (!subtitle.start || !subtitle.end) {
      cue.problem = "the cue's times are not like 00:01:02,500 --> 00:01:04,000";
      cue.start = cue.end = before == nullptr ? 0 : std::max(before->start, before->end);
    } else if (before != nullptr && before->problem.empty() && cue.start < before->start && !cue.text.empty()) {
      out_of_order.push_back(cue.line);
    }
    timed.cues.push_back(std::move(cue));
  }
  if (end_lingering_cues(timed.cues))
    timed.notes.emplace_back("most cues overlap the next, as rolling captions do, so each ends where the next starts");
  if (!out_of_order.empty())
    timed.notes.push_back("time goes backward at " + named_lines(out_of_order) + "; cues are taken in order of time");
  std::erase_if(timed.cues, [](const Cue& cue) { return cue.text.empty(); });
  return timed;
}

}  // namespace ds::data
