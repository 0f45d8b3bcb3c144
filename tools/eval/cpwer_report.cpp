#include "tools/eval/cpwer_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "data/text/unicode.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

const char* name_of_rate(const Analysis& analysis) {
  return analysis.options().unit == ErrorUnit::word ? "cpWER" : "cpCER";
}

int64_t count_speakers(const PairedRecording& recording, Lane LanePair::*side) {
  return std::ranges::count_if(recording.lanes, [&](const LanePair& pair) { return !(pair.*side).speaker.empty(); });
}

}  // namespace

std::string cpwer_headline(const ErrorCounts& errors, const Analysis& analysis) {
  return fmt::format("{} {:.2f}%", name_of_rate(analysis), analysis.in_unit(errors).percent());
}

std::string cpwer_table(const std::vector<PairedRecording>& recordings, const Analysis& analysis) {
  constexpr int kNarrowest = 12, kWidest = 48;
  int width = kNarrowest;
  for (const PairedRecording& recording : recordings)
    width = std::clamp(data::display_width(printable(recording.id)), width, kWidest);
  const auto line = [width](const std::string& name, const auto&... cells) {
    return name + std::string(std::max(width - data::display_width(name), 0), ' ') +
           fmt::format(" {:>9} {:>6} {:>11} {:>8} {:>9}\n", cells...);
  };
  std::string text =
      line("recording", "speakers", "heard", fmt::format("{}s", analysis.unit()), "errors", name_of_rate(analysis));
  for (const PairedRecording& recording : recordings) {
    const EditCounts& counts = analysis.in_unit(recording.errors);
    text += line(printable(recording.id), count_speakers(recording, &LanePair::reference),
                 count_speakers(recording, &LanePair::hypothesis), counts.reference_length, counts.errors(),
                 fmt::format("{:.2f}%", counts.percent()));
  }
  return text + '\n';
}

Json cpwer_as_json(const std::vector<PairedRecording>& recordings, const ErrorCounts& errors,
                   const Analysis& analysis) {
  const std::string rate = ascii_lower(name_of_rate(analysis));
  const auto name = [](const Lane& lane) { return lane.speaker.empty() ? Json() : Json(lane.speaker); };
  Json all = {{rate, analysis.in_unit(errors).percent()}, {"recordings", Json::array()}};
  for (const PairedRecording& recording : recordings) {
    Json entry = {{"id", recording.id},
                  {rate, analysis.in_unit(recording.errors).percent()},
                  {"words", counts_as_json(recording.errors.words)},
                  {"characters", counts_as_json(recording.errors.characters)},
                  {"reference_speakers", count_speakers(recording, &LanePair::reference)},
                  {"hypothesis_speakers", count_speakers(recording, &LanePair::hypothesis)},
                  {"assignment", Json::array()}};
    for (const auto& [reference, hypothesis] : recording.lanes)
      entry["assignment"].push_back(Json::array({name(reference), name(hypothesis)}));
    all["recordings"].push_back(std::move(entry));
  }
  return all;
}

std::vector<TurnChart> cpwer_charts(const std::vector<PairedRecording>& recordings, const Analysis& analysis) {
  std::vector<TurnChart> charts;
  for (const PairedRecording& recording : recordings) {
    if (!recording.has_times) continue;
    const EditCounts& counts = analysis.in_unit(recording.errors);
    charts.push_back({recording.id, counts.percent(),
                      fmt::format("{}: {} in {}", cpwer_headline(recording.errors, analysis),
                                  counted(counts.errors(), "error"), counted(counts.reference_length, analysis.unit())),
                      recording.lanes});
  }
  return charts;
}

}  // namespace ds::cli
