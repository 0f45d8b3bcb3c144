#include "engine/metrics/der.h"

#include <algorithm>
#include <limits>

#include "common/assignment.h"

namespace ds {

using data::Interval;
using data::Turn;

namespace {

constexpr size_t kMostPairs = 1'000'000;

// What holds between two consecutive boundaries. A speaker is a key while any line of theirs is open.
struct Moment {
  std::map<int32_t, int> reference, hypothesis;
  int spans = 0, collars = 0, reference_lines = 0;
};

// The boundaries of one recording in order of time.
class Timeline {
 public:
  Timeline(std::span<const Turn> reference, std::span<const Turn> hypothesis, std::span<const Interval> spans,
           double collar)
      : references(speakers_of(reference)), hypotheses(speakers_of(hypothesis)) {
    if (references.size() * hypotheses.size() > kMostPairs) {
      fail("{} reference and {} hypothesis speakers in one recording are over the limit of a million pairs",
           references.size(), hypotheses.size());
    }
    for (const Interval& span : spans) add(Kind::span, span);
    for (const Turn& turn : hypothesis) add(Kind::hypothesis, {turn.start, turn.end}, number(hypotheses, turn));
    for (const Turn& turn : reference) {
      add(Kind::reference, {turn.start, turn.end}, number(references, turn));
      for (const double edge : {turn.start, turn.end}) add(Kind::collar, {edge - collar, edge + collar});
    }
    std::sort(edges_.begin(), edges_.end(), [](const Edge& a, const Edge& b) { return a.time < b.time; });
  }

  // Calls visit(moment, seconds) for all time inside the spans.
  template <class Visit>
  void walk(const Visit& visit) const {
    Moment now;
    double since = 0;
    for (const Edge& edge : edges_) {
      if (now.spans > 0 && edge.time > since) visit(now, edge.time - since);
      since = edge.time;
      switch (edge.kind) {
        case Kind::span: now.spans += edge.change; break;
        case Kind::collar: now.collars += edge.change; break;
        case Kind::hypothesis: tally(now.hypothesis, edge); break;
        case Kind::reference:
          tally(now.reference, edge);
          now.reference_lines += edge.change;
          break;
      }
    }
  }

  // Each hypothesis speaker's reference speaker, or kUnassigned.
  std::vector<int32_t> best_mapping() const {
    const auto rows = static_cast<int32_t>(hypotheses.size()), columns = static_cast<int32_t>(references.size());
    std::vector<double> shared(hypotheses.size() * references.size());
    walk([&](const Moment& now, double seconds) {
      for (const auto& row : now.hypothesis) {
        for (const auto& column : now.reference) shared[row.first * columns + column.first] += seconds;
      }
    });
    return best_assignment(shared, rows, columns);
  }

  const std::vector<std::string> references, hypotheses;

 private:
  enum class Kind { span, collar, reference, hypothesis };
  struct Edge {
    double time;
    Kind kind;
    int32_t speaker;
    int change;
  };

  static int32_t number(const std::vector<std::string>& names, const Turn& turn) {
    return static_cast<int32_t>(std::lower_bound(names.begin(), names.end(), turn.speaker) - names.begin());
  }
  static void tally(std::map<int32_t, int>& open_lines, const Edge& edge) {
    if ((open_lines[edge.speaker] += edge.change) == 0) open_lines.erase(edge.speaker);
  }
  void add(Kind kind, Interval interval, int32_t speaker = 0) {
    if (interval.end <= interval.start) return;
    edges_.push_back({interval.start, kind, speaker, 1});
    edges_.push_back({interval.end, kind, speaker, -1});
  }

  std::vector<Edge> edges_;
};

}  // namespace

void DerOptions::describe(OptionList& list) {
  list.add("collar", collar, "Seconds that are not scored on each side of a reference turn's start and end")
      .within(0, 60);
  list.add("score-overlap", score_overlap, "Also score the time in which reference turns overlap");
}

SpeakerErrors& SpeakerErrors::operator+=(const SpeakerErrors& other) {
  speech += other.speech;
  miss += other.miss;
  false_alarm += other.false_alarm;
  confusion += other.confusion;
  return *this;
}

double SpeakerErrors::percent(double seconds) const {
  constexpr double kRounding = 1e-8;  // left between two collars that touch
  return speech > kRounding ? 100 * seconds / speech : std::numeric_limits<double>::quiet_NaN();
}

std::map<std::string, std::string> map_speakers(std::span<const Turn> reference, std::span<const Turn> hypothesis,
                                                std::span<const Interval> spans) {
  const Timeline timeline(reference, hypothesis, spans, 0);
  const std::vector<int32_t> mapping = timeline.best_mapping();
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < mapping.size(); ++i) {
    if (mapping[i] != kUnassigned) names[timeline.hypotheses[i]] = timeline.references[mapping[i]];
  }
  return names;
}

SpeakerErrors count_speaker_errors(std::span<const Turn> reference, std::span<const Turn> hypothesis,
                                   std::span<const Interval> spans, const DerOptions& options) {
  const Timeline timeline(reference, hypothesis, spans, options.collar);
  const std::vector<int32_t> mapping = timeline.best_mapping();
  SpeakerErrors errors;
  timeline.walk([&](const Moment& now, double seconds) {
    // To md-eval, two lines of one speaker are overlap too.
    if (now.collars > 0 || (!options.score_overlap && now.reference_lines > 1)) return;
    const auto talking = static_cast<double>(now.reference.size()), heard = static_cast<double>(now.hypothesis.size());
    double right = 0;
    for (const auto& speaker : now.hypothesis) right += now.reference.contains(mapping[speaker.first]) ? 1 : 0;
    errors += {.speech = seconds * talking,
               .miss = seconds * std::max(talking - heard, 0.0),
               .false_alarm = seconds * std::max(heard - talking, 0.0),
               .confusion = seconds * (std::min(talking, heard) - right)};
  });
  return errors;
}

}  // namespace ds
