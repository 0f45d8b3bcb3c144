// Who talks when in a recording, by the reference and by the hypothesis, drawn on one timeline.
#pragma once

#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace ds::cli {

struct ChartedTurn {
  double start = 0, end = 0;  // in seconds
  std::string text;           // what is said, if that is known

  static auto fields(auto& self) { return std::tie(self.start, self.end, self.text); }
};

// One speaker's turns. The name is empty where a speaker of the other side has no partner.
struct Lane {
  std::string speaker;
  std::vector<ChartedTurn> turns;

  static auto fields(auto& self) { return std::tie(self.speaker, self.turns); }
};

// Two speakers whom the score takes for one person.
struct LanePair {
  Lane reference, hypothesis;

  static auto fields(auto& self) { return std::tie(self.reference, self.hypothesis); }
};

struct TurnChart {
  std::string recording;
  double rate = 0;     // of errors, by which charts are ordered
  std::string scores;  // for people
  std::span<const LanePair> lanes;
};

// A section of the error page, with the worst recording first. Empty if there are no charts.
std::string draw_turn_charts(std::vector<TurnChart> charts);

}  // namespace ds::cli
