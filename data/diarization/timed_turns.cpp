#include "data/diarization/timed_turns.h"

#include <algorithm>

namespace ds::data {
namespace {

// A cue with wrong times was spoken somewhere between its start and the next turn. `turns` are by their start.
Interval doubt_about(const Cue& cue, const std::vector<Turn>& turns) {
  if (cue.problem.empty()) return {cue.start, cue.end};
  const double start = cue.end < cue.start && cue.end > 0 ? cue.end : cue.start;
  const auto next = std::ranges::upper_bound(turns, start, {}, &Turn::start);
  const double end = next == turns.end() ? std::max(cue.start, cue.end) : next->start;
  return {start, end};
}

std::vector<Interval> all_but(std::vector<Interval> doubts, double end) {
  std::ranges::sort(doubts, {}, &Interval::start);
  doubts.push_back({end, end});
  std::vector<Interval> spans;
  double from = 0;
  for (const Interval& doubt : doubts) {
    if (std::min(doubt.start, end) > from) spans.push_back({from, std::min(doubt.start, end)});
    from = std::max(from, doubt.end);
  }
  return spans;
}

}  // namespace

TimedTurns turns_of_cues(std::string_view name, const TimedText& text, const Warn& warn) {
  const auto tell = [&](const std::string& message) {
    if (warn) warn(message);
  };
  const auto is_turn = [](const Cue& cue) { return cue.problem.empty() && !cue.speaker.empty(); };
  TimedTurns found;
  for (const Cue& cue : text.cues) {
    if (is_turn(cue)) found.turns.push_back({as_field(cue.speaker), cue.start, cue.end});
  }
  if (found.turns.empty())
    fail("{} does not say who speaks: it needs a tier for each speaker, or voice tags such as <v Anna>", name);
  for (const std::string& note : text.notes) tell(fmt::format("{}: {}", name, note));
  std::vector<Interval> doubts;
  std::vector<int64_t> nameless;
  for (const Cue& cue : text.cues) {
    if (is_turn(cue)) continue;
    doubts.push_back(doubt_about(cue, found.turns));
    if (cue.problem.empty()) nameless.push_back(cue.line);
    if (!cue.problem.empty()) tell(fmt::format("{} line {}: {}, so it is no turn", name, cue.line, cue.problem));
  }
  if (!nameless.empty())
    tell(fmt::format("{}: a cue with no speaker, or with several, is no turn: {}", name, named_lines(nameless)));
  if (doubts.empty()) return found;
  found.spans = all_but(std::move(doubts), extent_of(found.turns).end);
  if (found.spans.empty()) fail("{} has no time at which it is sure who speaks", name);
  return found;
}

}  // namespace ds::data
