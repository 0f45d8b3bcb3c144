#include "tools/eval/error_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/strings.h"
#include "engine/report/html.h"
#include "tools/eval/page_frame.h"

namespace ds::cli {
namespace {

using report::escaped;

constexpr std::string_view kWordErrors =
#include "word_errors.html.inc"
    ;

// A browser slows down beyond these. The JSON has everything.
constexpr int64_t kMostUtterances = 1000, kMostPairs = 100'000;

std::string draw_facts(const Report& scored, const Analysis& analysis, int64_t wrong) {
  const ErrorCounts& errors = scored.evaluation.errors;
  const auto rate = [&](std::string_view name, const EditCounts& counts, RateInterval ConfidenceIntervals::*which) {
    std::string detail;
    if (const auto& intervals = analysis.intervals()) {
      const RateInterval& interval = (*intervals).*which;
      detail = fmt::format("95% interval {:.2f}% to {:.2f}%,\nresampling {}", interval.low, interval.high,
                           analysis.resampled());
    }
    return report::fact(name, fmt::format("{:.2f}%", counts.percent()), detail);
  };
  const EditCounts& counts = analysis.in_unit(errors);
  const bool by_speaker = !scored.recordings.empty(), by_word = analysis.options().unit == ErrorUnit::word;
  return rate(by_speaker && by_word ? "cpWER" : "Word error rate", errors.words, &ConfidenceIntervals::wer) +
         rate(by_speaker && !by_word ? "cpCER" : "Character error rate, no spaces", errors.characters,
              &ConfidenceIntervals::cer) +
         report::fact("Errors in " + counted(counts.reference_length, analysis.unit()), std::to_string(counts.errors()),
                      fmt::format("{} substituted\n{} deleted, {} inserted", counts.substitutions, counts.deletions,
                                  counts.insertions)) +
         report::fact(by_speaker ? "Speaker pairs with an error" : "Utterances with an error", std::to_string(wrong),
                      fmt::format("of {}", scored.evaluation.utterances.size()));
}

// Of speakers, or of test manifests.
std::string draw_groups(std::string_view heading, const std::vector<SpeakerScore>& groups, const Analysis& analysis) {
  if (groups.empty()) return "";
  double highest = 1e-9;
  for (const SpeakerScore& group : groups) highest = std::max(highest, analysis.in_unit(group.errors).percent());
  const int64_t shown = std::min<int64_t>(std::ssize(groups), kMostRows);
  std::string rows;
  for (const auto& [name, utterances, errors] : std::span(groups).first(shown)) {
    const EditCounts& counts = analysis.in_unit(errors);
    const auto bar = [&](std::string_view kind, int64_t part) {
      return fmt::format(R"(<i class="{}" style="width:{:.2f}%"></i>)", kind,
                         100 * counts.percent() / highest * part / std::max<int64_t>(counts.errors(), 1));
    };
    rows += fmt::format("<tr><th>{}</th><td>{}</td><td>{}</td><td>{:.2f}%</td><td>{:.2f}%</td>",
                        name.empty() ? "(unknown)" : isolated(name), utterances, errors.words.reference_length,
                        errors.words.percent(), errors.characters.percent());
    rows += fmt::format("<td class=\"bar\">{}{}{}</td></tr>\n", bar("s", counts.substitutions),
                        bar("d", counts.deletions), bar("i", counts.insertions));
  }
  return fmt::format(
      "<h2>{}</h2>\n<div class=\"card scrolls\"><table>\n<thead><tr><th>Name</th><td>Utterances</td><td>Words</td>"
      "<td>WER</td><td>CER</td><td class=\"bar\"></td></tr></thead>\n{}</table></div>\n{}",
      heading, rows, remark_on_rest(shown, std::ssize(groups)));
}

std::string draw_sets(const Report& scored, const Analysis& analysis) {
  if (scored.sets.size() < 2) return "";
  const std::vector<Evaluation> parts = evaluations_by_set(scored);
  std::vector<SpeakerScore> sets;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!parts[i].utterances.empty())
      sets.push_back({scored.sets[i], std::ssize(parts[i].utterances), parts[i].errors});
  }
  return draw_groups("Test manifests", sets, analysis);
}

std::string draw_confusion_table(const std::vector<Confusion>& confusions) {
  if (confusions.empty()) return R"(<p class="empty">None</p>)";
  std::string rows;
  for (const auto& [pair, count] : confusions) {
    rows += fmt::format("<tr><th>{}{}{}</th><td>{}</td></tr>\n", isolated(pair.reference),
                        pair.edit() == Edit::substitution ? " &rarr; " : "", isolated(pair.hypothesis), count);
  }
  return "<table>" + rows + "</table>";
}

std::string draw_pair(const AlignedPair& pair) {
  constexpr std::array kClasses = {"", "s", "d", "i"};
  if (pair.edit() == Edit::match) return fmt::format("<span>{}</span>", escaped(pair.reference));
  return fmt::format(R"(<span class="{}"><del>{}</del><ins>{}</ins></span>)",
                     kClasses.at(static_cast<size_t>(pair.edit())), escaped(pair.reference), escaped(pair.hypothesis));
}

// Adds to the count of `pairs`.
std::string draw_pairs(const ScoredUtterance& utterance, const Analysis& analysis, int64_t& pairs) {
  std::string html;
  for (const AlignedPair& pair : analysis.alignment(utterance)) {
    html += draw_pair(pair) + ' ';
    ++pairs;
  }
  return html;
}

std::string draw_utterances(const std::vector<const ScoredUtterance*>& wrong, const Analysis& analysis) {
  if (wrong.empty()) return R"(<p class="card empty">No errors</p>)";
  std::string html;
  int64_t shown = 0, pairs = 0;
  for (; shown < std::min<int64_t>(std::ssize(wrong), kMostUtterances) && pairs < kMostPairs; ++shown) {
    const ScoredUtterance& utterance = *wrong[shown];
    const EditCounts& counts = analysis.in_unit(utterance.errors);
    html += fmt::format("<article><p><b>{}</b>{}<span>{} in {}</span></p><div dir=\"auto\">", isolated(utterance.id),
                        utterance.speaker.empty() ? "" : isolated(utterance.speaker), counted(counts.errors(), "error"),
                        counted(counts.reference_length, analysis.unit()));
    html += draw_pairs(utterance, analysis, pairs) + "</div></article>\n";
  }
  return fmt::format("<section class=\"card\">\n{}</section>\n{}", html, remark_on_rest(shown, std::ssize(wrong)));
}

std::string draw_changed_utterances(const std::vector<Change>& changes, const Analysis& analysis) {
  if (changes.empty()) return "";
  std::string html;
  int64_t shown = 0, pairs = 0;
  const auto draw_side = [&](std::string_view side, const ScoredUtterance& utterance) {
    return fmt::format("<div dir=\"auto\"><small>{}: {}</small>{}</div>", side,
                       counted(analysis.in_unit(utterance.errors).errors(), "error"),
                       draw_pairs(utterance, analysis, pairs));
  };
  for (; shown < std::min<int64_t>(std::ssize(changes), kMostUtterances) && pairs < kMostPairs; ++shown) {
    const auto& [own, other, more_errors] = changes[shown];
    const std::string verdict =
        more_errors == 0 ? "as good"
                         : fmt::format("{} by {}", more_errors < 0 ? "better" : "worse", std::abs(more_errors));
    html += fmt::format("<article><p><b>{}</b><span>{}</span></p>{}{}</article>\n", isolated(own->id), verdict,
                        draw_side("This", *own), draw_side("The other", *other));
  }
  return fmt::format("<section class=\"card changes\">\n{}</section>\n{}", html,
                     remark_on_rest(shown, std::ssize(changes)));
}

std::string draw_compared(const Comparison& comparison, const Analysis& analysis, const std::string& name) {
  const auto fact = [&](std::string_view rate, double difference, const EditCounts& other,
                        RateInterval ConfidenceIntervals::*which) {
    std::string detail = fmt::format("The other has {:.2f}%", other.percent());
    if (const auto& intervals = comparison.intervals())
      detail += fmt::format("\n95% interval {:+.2f} to {:+.2f}", ((*intervals).*which).low, ((*intervals).*which).high);
    return report::fact(fmt::format("{} less the other's", rate), fmt::format("{:+.2f} points", difference), detail);
  };
  const ErrorCounts& other = comparison.other_errors();
  return fmt::format("<h2>Compared with {}</h2>\n<dl class=\"facts\">\n{}{}{}</dl>\n{}", isolated(name),
                     fact("WER", comparison.wer_difference(), other.words, &ConfidenceIntervals::wer),
                     fact("CER", comparison.cer_difference(), other.characters, &ConfidenceIntervals::cer),
                     report::fact("Utterances that changed", std::to_string(comparison.changes().size()),
                                  fmt::format("This is better on {}, worse on {}\nand as good on {}",
                                              comparison.better(), comparison.worse(), comparison.as_good())),
                     draw_changed_utterances(comparison.changes(), analysis));
}

}  // namespace

std::string as_page(const Report& scored, const Analysis& analysis, const Comparison* comparison,
                    const EvalOptions& options) {
  const std::vector<const ScoredUtterance*> wrong = analysis.worst(std::ssize(scored.evaluation.utterances));
  const Confusions confusions = analysis.confusions();
  // The words of speakers with no partner in the reference have no rate.
  std::vector<SpeakerScore> speakers = analysis.speakers();
  if (!scored.recordings.empty()) std::erase_if(speakers, [](const SpeakerScore& one) { return one.name.empty(); });
  const std::string sections = report::fill_page(
      kWordErrors,
      {{"turns", draw_turn_charts(cpwer_charts(scored.recordings, analysis))},
       {"comparison", comparison != nullptr ? draw_compared(*comparison, analysis, options.compare.name) : ""},
       {"groups", draw_sets(scored, analysis) + draw_groups("Speakers", speakers, analysis)},
       {"substitutions", draw_confusion_table(confusions.substitutions)},
       {"deletions", draw_confusion_table(confusions.deletions)},
       {"insertions", draw_confusion_table(confusions.insertions)},
       {"utterances", draw_utterances(wrong, analysis)}});
  return framed_page({.rules = "text: " + scored.text.summary(),
                      .facts = draw_facts(scored, analysis, std::ssize(wrong)),
                      .sections = sections,
                      .scored = std::ssize(scored.evaluation.utterances)},
                     scored.skipped, options);
}

}  // namespace ds::cli
