#include "tools/eval/der_page.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/report/html.h"
#include "tools/eval/page_frame.h"

namespace ds::cli {
namespace {

std::map<std::string, Lane> lanes_by_name(std::span<const data::Turn> turns) {
  std::map<std::string, Lane> lanes;
  for (const data::Turn& turn : turns) {
    Lane& lane = lanes[turn.speaker];
    lane.speaker = turn.speaker;
    lane.turns.push_back({turn.start, turn.end});
  }
  return lanes;
}

std::string draw_der_facts(const DerReport& scored) {
  const SpeakerErrors errors = scored.total();
  const auto rate = [&](std::string_view name, double seconds) {
    return report::fact(name, fmt::format("{:.2f}%", errors.percent(seconds)),
                        fmt::format("{:.2f} s of {:.2f} s", seconds, errors.speech));
  };
  return rate("Diarization error rate", errors.total()) + rate("Missed", errors.miss) +
         rate("False alarm", errors.false_alarm) + rate("Confusion", errors.confusion) +
         report::fact("Speaker count right", fmt::format("{:.1f}%", scored.speaker_count_accuracy()),
                      "of " + counted(std::ssize(scored.recordings), "recording"));
}

TurnChart der_chart(const std::string& id, const RecordingScore& score) {
  const SpeakerErrors& errors = score.errors;
  const double der = errors.percent(errors.total());
  if (std::isnan(der)) return {id, -1, "No speech of the reference is scored", score.lanes};
  return {
      id, der,
      fmt::format("DER {:.2f}%: missed {:.2f}%, false alarm {:.2f}%, confusion {:.2f}%", der,
                  errors.percent(errors.miss), errors.percent(errors.false_alarm), errors.percent(errors.confusion)),
      score.lanes};
}

}  // namespace

std::vector<LanePair> mapped_lanes(std::span<const data::Turn> reference, std::span<const data::Turn> hypothesis,
                                   std::span<const data::Interval> spans) {
  std::map<std::string, Lane> heard = lanes_by_name(hypothesis), partner_of;
  for (const auto& [guess, speaker] : map_speakers(reference, hypothesis, spans))
    partner_of[speaker] = std::move(heard.extract(guess).mapped());
  std::vector<LanePair> pairs;
  for (auto& [speaker, lane] : lanes_by_name(reference))
    pairs.push_back({std::move(lane), std::move(partner_of[speaker])});
  for (auto& alone : heard) pairs.push_back({.hypothesis = std::move(alone.second)});
  return pairs;
}

std::string as_page(const DerReport& scored, const EvalOptions& options) {
  std::vector<TurnChart> charts;
  charts.reserve(scored.recordings.size());
  for (const auto& [id, score] : scored.recordings) charts.push_back(der_chart(id, score));
  return framed_page({.rules = scored.rules(),
                      .facts = draw_der_facts(scored),
                      .sections = draw_turn_charts(std::move(charts)),
                      .scored = std::ssize(scored.recordings)},
                     scored.skipped, options);
}

}  // namespace ds::cli
