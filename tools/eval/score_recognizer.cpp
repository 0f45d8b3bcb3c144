#include "tools/eval/score_recognizer.h"

#include <set>
#include <tuple>

#include "common/strings.h"
#include "data/batching/unknown_report.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/cli/results.h"
#include "tools/eval/espnet_result.h"
#include "tools/eval/outputs.h"
#include "tools/eval/pair_systems.h"
#include "tools/eval/score_texts.h"
#include "tools/eval/tune_lm.h"

namespace ds::cli {
namespace {

void name_unknown_characters(data::Corpus corpus, data::Labels labels, const data::TextRules& rules) {
  corpus.apply(rules);
  labels.set_text_rules(rules);
  data::report_unknown_characters(corpus, labels, "", warn);
}

Evaluation decode_all(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                      const EvaluationOptions& options, SkipReport& skips, const Warn& tell) {
  std::optional<Progress> progress;
  if (ranks.rank() == 0) progress.emplace(corpus.seconds());
  Evaluation evaluation = evaluate(ranks, model, corpus, options, [&](const data::Batch& batch) {
    skips.add(batch);
    if (progress) progress->advance(batch.audio_seconds, "");
  });
  if (evaluation.utterances.empty()) fail("no row of the test manifests can be used");
  if (evaluation.nonfinite > 0)
    tell(fmt::format("the model's output is NaN for {}", counted(evaluation.nonfinite, "utterance")));
  for (const ScoredUtterance& utterance : evaluation.utterances) {
    if (utterance.capped)
      tell(fmt::format("the search for \"{}\" reached its length limit, so its text may be cut off or repeat itself",
                       utterance.id));
  }
  return evaluation;
}

// Rows that it alone cannot use join the report's skipped ones.
void add_second_model(Communicator& ranks, const SecondModel& second, EvaluationOptions evaluation,
                      const EvalOptions& options, Report& report) {
  const Warn tell = options.compare.naming_it(warn_if(ranks.rank() == 0));
  second.model.parameters().follow_kernels(ranks.stream());  // the first model's check may have changed them
  settle_and_log_kernels(ranks, second.model, Mode::inference);
  SkipReport skips = options.skip_report(second.corpus, warn_if(false));
  skips.add(second.corpus.skipped());
  evaluation.decoding = second.decoding;
  evaluation.lists_nbest = false;
  report.other = decode_all(ranks, second.model, second.corpus, evaluation, skips, tell);
  std::set<std::tuple<std::string, int64_t, std::string>> known;
  for (const SkippedRow& row : report.skipped) known.emplace(row.file, row.line, row.id);
  for (SkippedRow& row : skipped_rows(skips)) {
    if (known.contains({row.file, row.line, row.id})) continue;
    tell(fmt::format("{} line {} is left out of both scores: {}", row.file, row.line, row.reason));
    report.skipped.push_back(std::move(row));
  }
}

}  // namespace

std::string score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus, const SecondModel* second,
                             const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = warn_if(first);
  data::TextRules rules =
      second != nullptr ? common_rules(model, second->model, options.given) : scoring_rules(model, options.given);
  rules.validate();
  if (first) name_unknown_characters(corpus, model.labels(), rules);
  rules.normalizer = options.text.normalizer;
  SkipReport skips = options.skip_report(corpus, tell);
  skips.add(corpus.skipped());
  options.skips.check_empty_texts("the test manifests", corpus, tell);

  EvaluationOptions evaluation = options.evaluation;
  evaluation.text = rules;
  evaluation.lists_nbest =
      options.given.contains("nbest") || evaluation.decoding.nbest > 1 || !options.espnet_result.empty();
  if (options.tuning.wanted) return tune_lm(ranks, model, corpus, evaluation, skips, options);
  Report report{.sets = options.manifests, .text = rules};
  // Before the decoding, so that a wrong file costs no time.
  if (first && options.compare.wanted() && second == nullptr)
    report.other = score_compared_file(corpus, rules, options, warn);
  report.evaluation = decode_all(ranks, model, corpus, evaluation, skips, tell);
  report.skipped = skipped_rows(skips);
  if (second != nullptr) add_second_model(ranks, *second, evaluation, options, report);
  const bool finite = report.evaluation.nonfinite == 0 && (!report.other || report.other->nonfinite == 0);
  std::string fault = options.fault_of_score(std::ssize(report.skipped), corpus.rows(), finite);
  if (first && !options.espnet_result.empty())
    write_result(options.espnet_result, as_espnet_result(report.evaluation, corpus, model.labels()), !fault.empty());
  if (report.other) keep_common_utterances(report.evaluation, *report.other);
  if (report.evaluation.utterances.empty()) fail("no row of the test manifests can be used by both models");
  if (first) print_report(report, options, !fault.empty());
  return fault;
}

}  // namespace ds::cli
