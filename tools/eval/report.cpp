#include "tools/eval/report.h"

#include <fmt/format.h>

#include <cmath>

#include "common/strings.h"
#include "tools/cli/console.h"
#include "tools/eval/json.h"

namespace ds::cli {
namespace {

Json to_json(const EditCounts& counts) {
  return {{"reference", counts.reference_length},
          {"errors", counts.errors()},
          {"substitutions", counts.substitutions},
          {"deletions", counts.deletions},
          {"insertions", counts.insertions}};
}

constexpr std::string_view kRow = "{:<24}{:>10}{:>13}{:>9}{:>10}{:>9.2f}%\n";

std::string row(std::string_view unit, const EditCounts& counts) {
  return fmt::format(kRow, unit, counts.reference_length, counts.substitutions, counts.deletions, counts.insertions,
                     counts.percent());
}

// What each test manifest would have scored alone.
std::vector<Evaluation> evaluations_by_set(const Report& report) {
  if (report.sets.size() < 2) return std::vector<Evaluation>(report.sets.size(), report.evaluation);
  std::vector<Evaluation> parts(report.sets.size());
  for (const ScoredUtterance& utterance : report.evaluation.utterances) parts[utterance.set].add(utterance);
  return parts;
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

}  // namespace

// A loss that does not exist is NaN here, which the library writes as null.
std::string as_json(const Report& report) {
  const ErrorCounts& errors = report.evaluation.errors;
  const Scores scores = report.evaluation.scores();
  Json all = {{"wer", errors.words.percent()},
              {"cer", errors.characters.percent()},
              {"cer_with_spaces", errors.characters_with_spaces.percent()},
              {"loss", scores.loss.value()},
              {"complete", report.skipped.empty()},
              {"words", to_json(errors.words)},
              {"characters", to_json(errors.characters)},
              {"characters_with_spaces", to_json(errors.characters_with_spaces)},
              {"skipped", skipped_as_json(report.skipped)},
              {"utterances", Json::array()}};
  if (const Figure* accuracy = scores.other(kTeacherForcedAccuracy)) all[accuracy->name] = accuracy->value();
  const std::vector<Evaluation> parts = evaluations_by_set(report);
  for (size_t i = 0; i < parts.size(); ++i) all["sets"].push_back(set_as_json(report.sets[i], parts[i]));
  for (const ScoredUtterance& u : report.evaluation.utterances) {
    Json& entry = all["utterances"].emplace_back(
        Json{{"id", u.id}, {"reference", u.reference}, {"hypothesis", u.hypothesis}, {"loss", u.loss.value_or(NAN)}});
    if (u.capped) entry["capped"] = true;
    for (const auto& [text, score, tokens] : u.nbest)
      entry["nbest"].push_back({{"text", text}, {"score", score}, {"tokens", tokens}});
  }
  return as_line(all);
}

std::string as_table(const Report& report, bool verbose) {
  const Evaluation& evaluation = report.evaluation;
  std::string text;
  if (verbose) {
    for (const ScoredUtterance& u : evaluation.utterances) text += transcripts_of(u);
    text += '\n';
  }
  const int64_t scored = std::ssize(evaluation.utterances);
  text += fmt::format("{:<24}{:>10}{:>13}{:>9}{:>10}{:>10}\n", counted(scored, "utterance"), "reference", "substituted",
                      "deleted", "inserted", "rate");
  text += row("words", evaluation.errors.words);
  text += row("characters, no spaces", evaluation.errors.characters);
  text += row("characters and spaces", evaluation.errors.characters_with_spaces);
  const std::vector<Evaluation> parts = evaluations_by_set(report);
  for (size_t i = 0; parts.size() > 1 && i < parts.size(); ++i) {
    const int64_t size = std::ssize(parts[i].utterances);
    text += fmt::format("{}: {}{}\n", printable(report.sets[i]), counted(size, "utterance"),
                        size > 0 ? "  " + error_rates(parts[i]) : "");
  }
  text += error_rates(evaluation);
  return text + incomplete_remark(report.skipped, scored) + '\n';
}

}  // namespace ds::cli
