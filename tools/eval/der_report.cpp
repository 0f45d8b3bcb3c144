#include "tools/eval/der_report.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/cli/console.h"
#include "tools/eval/json.h"

namespace ds::cli {
namespace {

// A rate of no speech is NaN, which the library writes as null.
Json errors_as_json(const SpeakerErrors& errors) {
  return {{"der", errors.percent(errors.total())},
          {"miss", errors.percent(errors.miss)},
          {"false_alarm", errors.percent(errors.false_alarm)},
          {"confusion", errors.percent(errors.confusion)},
          {"seconds",
           {{"speech", errors.speech},
            {"miss", errors.miss},
            {"false_alarm", errors.false_alarm},
            {"confusion", errors.confusion}}}};
}

std::string as_json(const DerReport& report) {
  Json all = errors_as_json(report.total());
  all["der"] = report.der();
  all["speaker_count_accuracy"] = report.speaker_count_accuracy();
  all["collar"] = report.options.collar;
  all["score_overlap"] = report.options.score_overlap;
  all["chunk_by_chunk"] = report.chunk_by_chunk;
  all["complete"] = report.skipped.empty();
  all["skipped"] = skipped_as_json(report.skipped);
  for (const auto& [id, score] : report.recordings) {
    Json entry = {{"id", id}};
    entry.update(errors_as_json(score.errors));
    entry["reference_speakers"] = score.reference_speakers;
    entry["hypothesis_speakers"] = score.hypothesis_speakers;
    all["recordings"].push_back(std::move(entry));
  }
  return as_line(all);
}

std::string as_table(const DerReport& report) {
  constexpr size_t kNarrowest = 12, kWidest = 48;
  size_t width = kNarrowest;
  for (const auto& recording : report.recordings) width = std::clamp(recording.first.size(), width, kWidest);
  const auto line = [width](const auto& name, const auto&... cells) {
    return fmt::format("{:<{}}", name, width) +
           fmt::format(" {:>9} {:>6} {:>10} {:>8} {:>12} {:>10} {:>8}\n", cells...);
  };
  const auto row = [&](const std::string& name, const std::string& speakers, const std::string& heard,
                       const SpeakerErrors& errors) {
    const auto rate = [&errors](double seconds) {
      return std::isnan(errors.percent(seconds)) ? "-" : fmt::format("{:.2f}%", errors.percent(seconds));
    };
    return line(name, speakers, heard, fmt::format("{:.2f}", errors.speech), rate(errors.miss),
                rate(errors.false_alarm), rate(errors.confusion), rate(errors.total()));
  };

  std::string text = line("recording", "speakers", "heard", "speech (s)", "miss", "false alarm", "confusion", "DER");
  for (const auto& [id, score] : report.recordings)
    text += row(printable(id), std::to_string(score.reference_speakers), std::to_string(score.hypothesis_speakers),
                score.errors);
  const SpeakerErrors total = report.total();
  const int64_t scored = std::ssize(report.recordings);
  text += row("total", "", "", total);
  text += fmt::format("speaker count right in {:.1f}% of {}\n", report.speaker_count_accuracy(),
                      counted(scored, "recording"));
  return text +
         fmt::format("DER {:.2f}%  {}{}\n", report.der(), report.rules(), incomplete_remark(report.skipped, scored));
}

}  // namespace

SpeakerErrors DerReport::total() const {
  SpeakerErrors sum;
  for (const auto& recording : recordings) sum += recording.second.errors;
  return sum;
}

double DerReport::der() const {
  const SpeakerErrors sum = total();
  if (std::isnan(sum.percent(0)))
    fail("no reference speech is left to score; check --collar, --uem and --no-score-overlap");
  return sum.percent(sum.total());
}

double DerReport::speaker_count_accuracy() const {
  const auto right = std::count_if(recordings.begin(), recordings.end(), [](const auto& recording) {
    return recording.second.reference_speakers == recording.second.hypothesis_speakers;
  });
  return 100 * static_cast<double>(right) / static_cast<double>(recordings.size());
}

std::string DerReport::rules() const {
  return fmt::format("collar {} s on each side, overlap {}{}", options.collar,
                     options.score_overlap ? "scored" : "not scored", chunk_by_chunk ? ", chunk by chunk" : "");
}

void print_report(const DerReport& report, bool json) { print_result(json ? as_json(report) : as_table(report)); }

}  // namespace ds::cli
