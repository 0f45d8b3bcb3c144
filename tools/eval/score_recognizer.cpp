#include "tools/eval/score_recognizer.h"

#include "common/strings.h"
#include "data/batching/unknown_report.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/cli/results.h"
#include "tools/eval/espnet_result.h"
#include "tools/eval/outputs.h"
#include "tools/eval/tune_lm.h"

namespace ds::cli {
namespace {

void name_unknown_characters(data::Corpus corpus, data::Labels labels, const data::TextRules& rules) {
  corpus.apply(rules);
  labels.set_text_rules(rules);
  data::report_unknown_characters(corpus, labels, "", warn);
}

}  // namespace

std::string score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus,
                             const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = warn_if(first);
  data::TextRules rules = scoring_rules(model, options.given);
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
  std::optional<Progress> progress;
  if (first) progress.emplace(corpus.seconds());
  Report report{.evaluation = evaluate(ranks, model, corpus, evaluation, [&](const data::Batch& batch) {
                  skips.add(batch);
                  if (progress) progress->advance(batch.audio_seconds, "");
                })};
  if (report.evaluation.utterances.empty()) fail("no row of the test manifests can be used");
  if (report.evaluation.nonfinite > 0)
    tell(fmt::format("the model's output is NaN for {}", counted(report.evaluation.nonfinite, "utterance")));
  for (const ScoredUtterance& utterance : report.evaluation.utterances) {
    if (utterance.capped)
      tell(fmt::format("the search for \"{}\" reached its length limit, so its text may be cut off or repeat itself",
                       utterance.id));
  }
  report.text = rules;
  report.sets = options.manifests;
  report.skipped = skipped_rows(skips);
  std::string fault =
      options.fault_of_score(std::ssize(report.skipped), corpus.rows(), report.evaluation.nonfinite == 0);
  if (first && !options.espnet_result.empty())
    write_result(options.espnet_result, as_espnet_result(report.evaluation, corpus, model.labels()), !fault.empty());
  if (first) print_report(report, options, !fault.empty());
  return fault;
}

}  // namespace ds::cli
