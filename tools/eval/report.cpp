#include "tools/eval/report.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "tools/cli/console.h"
#include "tools/eval/comparison_report.h"
#include "tools/eval/details.h"
#include "tools/eval/json.h"

namespace ds::cli {
namespace {

constexpr std::string_view kRow = "{:<24}{:>10}{:>13}{:>9}{:>10}{:>9.2f}%\n";

std::string row(std::string_view unit, const EditCounts& counts) {
  return fmt::format(kRow, unit, counts.reference_length, counts.substitutions, counts.deletions, counts.insertions,
                     counts.percent());
}

Json set_as_json(const std::string& manifest, const Evaluation& part) {
  const auto rate = [&](const EditCounts& counts) { return part.utterances.empty() ? std::nan("") : counts.percent(); };
  return {{"manifest", manifest},
          {"utterances", part.utterances.size()},
          {"wer", rate(part.errors.words)},
          {"cer", rate(part.errors.characters)},
          {"cer_with_spaces", rate(part.errors.characters_with_spaces)},
          {"loss", part.scores().loss.value()}};
}

std::string error_rates(const Evaluation& evaluation) {
  return Scores{.errors = evaluation.scores().errors}.headline();
}

std::string transcripts_of(const ScoredUtterance& u) {
  std::string text = fmt::format("{}\n  reference:  {}\n  hypothesis: {}\n", printable(u.id), printable(u.reference),
                                 printable(u.hypothesis));
  int place = 0;
  for (const Alternative& entry : u.nbest) {
    text += fmt::format("  {:>3}. {:9.3f}  {}  [{}]\n", ++place, entry.score, printable(entry.text),
                        printable(fmt::format("{}", fmt::join(entry.tokens, "|"))));
  }
  return text;
}

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json to_json(const std::vector<Confusion>& confusions) {
  Json all = Json::array();
  for (const auto& [pair, count] : confusions) {
    all.push_back(
        {{"reference", text_or_null(pair.reference)}, {"hypothesis", text_or_null(pair.hypothesis)}, {"count", count}});
  }
  return all;
}

Json to_json(const std::vector<AlignedPair>& alignment) {
  Json all = Json::array();
  for (const AlignedPair& pair : alignment)
    all.push_back(Json::array({text_or_null(pair.reference), text_or_null(pair.hypothesis)}));
  return all;
}

Json analysis_as_json(const Analysis& analysis) {
  const Confusions confusions = analysis.confusions();
  Json all = {{"confidence_interval", intervals_as_json(analysis.intervals(), analysis)},
              {"speakers", Json::array()},
              {"aligned_by", fmt::format("{}s", analysis.unit())},
              {"confusions",
               {{"substitutions", to_json(confusions.substitutions)},
                {"deletions", to_json(confusions.deletions)},
                {"insertions", to_json(confusions.insertions)}}},
              {"worst", Json::array()}};
  for (const auto& [name, utterances, errors] : analysis.speakers()) {
    all["speakers"].push_back({{"speaker", text_or_null(name)}, {"utterances", utterances}});
    all["speakers"].back().update(rates_as_json(errors));
  }
  for (const ScoredUtterance* utterance : analysis.worst(analysis.options().top)) all["worst"].push_back(utterance->id);
  return all;
}

std::string interval_line(const Analysis& analysis) {
  const std::optional<ConfidenceIntervals>& intervals = analysis.intervals();
  if (!intervals) return "";
  return fmt::format("95% interval, resampling {}: words {:.1f}% to {:.1f}%, characters {:.1f}% to {:.1f}%\n",
                     analysis.resampled(), intervals->wer.low, intervals->wer.high, intervals->cer.low,
                     intervals->cer.high);
}

}  // namespace

std::vector<Evaluation> evaluations_by_set(const Report& report) {
  if (report.sets.size() < 2) return std::vector<Evaluation>(report.sets.size(), report.evaluation);
  std::vector<Evaluation> parts(report.sets.size());
  for (const ScoredUtterance& utterance : report.evaluation.utterances) parts[utterance.set].add(utterance);
  return parts;
}

// A loss that does not exist is NaN here, which the library writes as null.
std::string as_json(const Report& report, const Analysis& analysis, const Comparison* comparison,
                    const EvalOptions& options) {
  const ErrorCounts& errors = report.evaluation.errors;
  const Scores scores = report.evaluation.scores();
  Json all = {{"wer", errors.words.percent()},
              {"cer", errors.characters.percent()},
              {"cer_with_spaces", errors.characters_with_spaces.percent()},
              {"loss", scores.loss.value()},
              {"complete", report.skipped.empty()},
              {"words", counts_as_json(errors.words)},
              {"characters", counts_as_json(errors.characters)},
              {"characters_with_spaces", counts_as_json(errors.characters_with_spaces)},
              {"skipped", skipped_as_json(report.skipped)},
              {"text", settings_of(report.text)},
              {"utterances", Json::array()}};
  all.update(analysis_as_json(analysis));
  if (!report.recordings.empty()) all.update(cpwer_as_json(report.recordings, errors, analysis));
  if (comparison != nullptr) all["comparison"] = comparison_as_json(*comparison, analysis, options.compare.name);
  if (const Figure* accuracy = scores.other(kTeacherForcedAccuracy)) all[accuracy->name] = accuracy->value();
  const std::vector<Evaluation> parts = evaluations_by_set(report);
  for (size_t i = 0; i < parts.size(); ++i) all["sets"].push_back(set_as_json(report.sets[i], parts[i]));
  for (const ScoredUtterance& u : report.evaluation.utterances) {
    Json& entry = all["utterances"].emplace_back(
        Json{{"id", u.id}, {"reference", u.reference}, {"hypothesis", u.hypothesis}, {"loss", u.loss.value_or(NAN)}});
    entry["words"] = counts_as_json(u.errors.words);
    entry["characters"] = counts_as_json(u.errors.characters);
    if (!u.speaker.empty()) entry["speaker"] = u.speaker;
    if (options.alignments) entry["alignment"] = to_json(analysis.alignment(u));
    if (u.capped) entry["capped"] = true;
    for (const auto& [text, score, tokens] : u.nbest)
      entry["nbest"].push_back({{"text", text}, {"score", score}, {"tokens", tokens}});
  }
  return as_line(all);
}

std::string as_table(const Report& report, const Analysis& analysis, const Comparison* comparison,
                     const EvalOptions& options) {
  const Evaluation& evaluation = report.evaluation;
  std::string text;
  if (options.verbose) {
    for (const ScoredUtterance& u : evaluation.utterances) text += transcripts_of(u);
    text += '\n';
  }
  if (options.alignments) {
    for (const ScoredUtterance& u : evaluation.utterances) text += draw_alignment(u, analysis);
    text += '\n';
  }
  if (options.details) text += draw_details(analysis);
  if (comparison != nullptr) text += draw_changes(*comparison, analysis);
  const bool by_speaker = !report.recordings.empty();
  if (by_speaker) text += cpwer_table(report.recordings, analysis);
  const int64_t scored = std::ssize(evaluation.utterances);
  text +=
      fmt::format("{:<24}{:>10}{:>13}{:>9}{:>10}{:>10}\n", counted(scored, by_speaker ? "speaker pair" : "utterance"),
                  "reference", "substituted", "deleted", "inserted", "rate");
  text += row("words", evaluation.errors.words);
  text += row("characters, no spaces", evaluation.errors.characters);
  text += row("characters and spaces", evaluation.errors.characters_with_spaces);
  const std::vector<Evaluation> parts = evaluations_by_set(report);
  for (size_t i = 0; parts.size() > 1 && i < parts.size(); ++i) {
    const int64_t size = std::ssize(parts[i].utterances);
    text += fmt::format("{}: {}{}\n", printable(report.sets[i]), counted(size, "utterance"),
                        size > 0 ? "  " + error_rates(parts[i]) : "");
  }
  text += fmt::format("text: {}\n{}", report.text.summary(), interval_line(analysis));
  if (comparison != nullptr) text += draw_comparison(*comparison, evaluation.errors, options.compare.name);
  if (by_speaker) return text + cpwer_headline(evaluation.errors, analysis) + '\n';
  return text + error_rates(evaluation) + incomplete_remark(report.skipped, scored) + '\n';
}

}  // namespace ds::cli
