#include <mutex>

#include "common/strings.h"
#include "data/batching/screening.h"
#include "engine/infer/model_file.h"
#include "engine/infer/recognize.h"
#include "engine/infer/skip_report.h"
#include "engine/runner/agreement.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/progress.h"
#include "tools/eval/report.h"
#include "tools/eval/score_texts.h"

namespace ds::cli {
namespace {

struct Options {
  std::string model_path, reference_path, hypothesis_path;
  std::vector<std::string> manifests;
  bool json = false, verbose = false, strict = false;
  EvaluationOptions evaluation;
  ComputeOptions compute;
  Settings given;

  bool from_texts() const { return !reference_path.empty() || !hypothesis_path.empty(); }

  void describe(OptionList& list) {
    list.group("Scoring a model");
    list.add("model-path", model_path, "The model file");
    list.add("test-manifest", manifests, "CSV files of audio and text");
    list.group("Decoding; what is not given here is as the model file has it");
    evaluation.decoding.describe(list);
    evaluation.batches.describe_size(list);
    evaluation.loader.describe(list);
    compute.describe(list);
    for (Option& option : list) option.only_with("--model-path", [this] { return !from_texts(); });
    list.group("Scoring text");
    list.add("ref", reference_path, "References, as lines of `id text`");
    list.add("hyp", hypothesis_path, "Hypotheses, likewise");
    list.group("Output");
    list.add("json", json, "Print JSON, with every utterance, instead of a table");
    list.add("verbose", verbose, "Print every reference and hypothesis before the table")
        .only_with("--no-json", [this] { return !json; });
    list.add("strict", strict, "Stop at a bad row instead of skipping it");
  }

  void require_one_job() const {
    const bool model_given = !model_path.empty() || !manifests.empty();
    const bool whole =
        from_texts() ? !reference_path.empty() && !hypothesis_path.empty() : !model_path.empty() && !manifests.empty();
    if (!whole || model_given == from_texts())
      fail<UsageError>("give either --model-path and --test-manifest, or --ref and --hyp");
  }
};

void print_report(const Report& report, const Options& options) {
  if (report.evaluation.errors.words.reference_length == 0)
    warn("the references hold no words, so each rate is 100 times its errors");
  print_result(options.json ? as_json(report) : as_table(report, options.verbose));
}

void ignore(const std::string& /*warning*/) {}

void score_on_rank(Communicator& ranks, const Model& model, const data::Corpus& corpus, const Options& options) {
  const bool first = ranks.rank() == 0;
  const Warn tell = first ? warn : ignore;
  require_agreement(ranks, {{"model", model_checksum(options.model_path)},
                            {"test set", describe_contents(corpus)},
                            {"batches", fmt::format("{} or {} s", options.evaluation.batches.batch_size,
                                                    options.evaluation.batches.batch_seconds)}});
  for (const auto& unknown : data::unknown_characters(corpus, model.labels())) tell(unknown.message());
  SkipReport skips(options.strict, tell);
  skips.add(corpus.skipped());

  EvaluationOptions evaluation = options.evaluation;
  evaluation.decoding = decode_options(model, options.given);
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
  for (const auto& [utterance, reason] : skips.skipped()) {
    report.skipped.push_back({std::string(utterance.id), reason, std::string(utterance.manifest), utterance.line});
  }
  if (first) print_report(report, options);
}

void score_model(const Options& options) {
  const Compute compute(options.compute);
  // The model says at which rate to read the corpus, which the ranks of a process then share.
  std::mutex reading;
  std::optional<data::Corpus> corpus;
  compute.run([&](Communicator& ranks) {
    const std::unique_ptr<Model> model = load_model(options.model_path, ranks.stream(), make_architecture);
    if (const std::lock_guard lock(reading); !corpus) {
      corpus = data::Corpus::read(options.manifests, model->features().options().sample_rate, compute.threads(),
                                  compute.leads() ? warn : ignore);
    }
    score_on_rank(ranks, *model, *corpus, options);
  });
}

void run(const CommandLine& command_line) {
  Options options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Reports word and character error rates over a whole test set.")) return;
  options.require_one_job();
  options.given = list.given_settings();
  list.warn_about_unused(warn);

  if (options.from_texts()) {
    print_report({.evaluation = score_texts(options.reference_path, options.hypothesis_path, options.strict, warn)},
                 options);
  } else {
    score_model(options);
  }
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-eval", argc, argv, ds::cli::run); }
