#include "tools/eval/score_recognizer.h"

#include "common/strings.h"
#include "data/batching/screening.h"
#include "engine/infer/model_file.h"
#include "engine/runner/agreement.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/eval/tune_lm.h"

namespace ds::cli {

void print_report(const Report& report, const EvalOptions& options) {
  if (report.evaluation.errors.words.reference_length == 0)
    warn("the references hold no words, so each rate is 100 times its errors");
  print_result(options.json ? as_json(report) : as_table(report, options.verbose));
}

void score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus, const EvalOptions& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = warn_if(first);
  require_agreement(ranks, {{"model", model_checksum(options.model_path, model, ranks.stream())},
                            {"test set", describe_contents(corpus)},
                            {"batches", fmt::format("{} or {} s", options.evaluation.batches.batch_size,
                                                    options.evaluation.batches.batch_seconds)}});
  for (const auto& unknown : data::unknown_characters(corpus, model.labels())) tell(unknown.message());
  SkipReport skips(options.strict, tell);
  skips.add(corpus.skipped());

  EvaluationOptions evaluation = options.evaluation;
  evaluation.lists_nbest = options.given.contains("nbest") || evaluation.decoding.nbest > 1;
  if (!model.network().has_decoder()) warn_about_lone_ctc(options.given, tell);
  if (options.tuning.wanted) return tune_lm(ranks, model, corpus, evaluation, skips, options);
  std::optional<Progress> progress;
  if (first) progress.emplace(corpus.seconds());
  Report report{.evaluation = evaluate(ranks, model, corpus, evaluation, [&](const data::Batch& batch) {
                  skips.add(batch);
                  if (progress) progress->advance(batch.audio_seconds, "");
                })};
  if (report.evaluation.utterances.empty()) fail("no row of the test manifests can be used");
  if (report.evaluation.nonfinite > 0)
    tell(fmt::format("the model's output is NaN for {}; its training may have diverged",
                     counted(report.evaluation.nonfinite, "utterance")));
  for (const ScoredUtterance& utterance : report.evaluation.utterances) {
    if (utterance.capped)
      tell(fmt::format("the search for \"{}\" reached its length limit, so its text may be cut off", utterance.id));
  }
  report.sets = options.manifests;
  report.skipped = skipped_rows(skips);
  if (first) print_report(report, options);
}

}  // namespace ds::cli
