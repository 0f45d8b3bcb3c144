#include "data/batching/screening.h"
#include "engine/infer/model_file.h"
#include "engine/infer/skip_report.h"
#include "models/registry.h"
#include "tools/cli/compute.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/cli/progress.h"
#include "tools/eval/report.h"
#include "tools/eval/score_texts.h"

namespace ds::cli {
namespace {

enum class Decoder { greedy };

struct Options {
  std::string model_path, reference_path, hypothesis_path;
  std::vector<std::string> manifests;
  Decoder decoder = Decoder::greedy;
  bool json = false, verbose = false, strict = false;
  EvaluationOptions evaluation;
  ComputeOptions compute;

  bool from_texts() const { return !reference_path.empty() || !hypothesis_path.empty(); }

  void describe(OptionList& list) {
    list.group("Scoring a model");
    list.add("model-path", model_path, "The model file");
    list.add("test-manifest", manifests, "CSV files of audio and text");
    list.add_choice("decoder", decoder, {"greedy"}, "How the network's output becomes text");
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

Report score_model(const Options& options) {
  const std::unique_ptr<Stream> stream = options.compute.open();
  const std::unique_ptr<Model> model = load_model(options.model_path, *stream, make_architecture);
  const auto corpus =
      data::Corpus::read(options.manifests, model->features().options().sample_rate, options.compute.threads, warn);
  for (const auto& unknown : data::unknown_characters(corpus, model->labels())) warn(unknown.message());
  SkipReport skips(options.strict, warn);
  skips.add(corpus.skipped());

  Progress progress(corpus.seconds());
  Report report{.evaluation = evaluate(*stream, *model, corpus, options.evaluation, [&](const data::Batch& batch) {
                  skips.add(batch);
                  progress.advance(batch.audio_seconds, "");
                })};
  if (report.evaluation.utterances.empty()) fail("no row of the test manifests can be used");
  for (const auto& [utterance, reason] : skips.skipped()) {
    report.skipped.push_back({std::string(utterance.id), reason, std::string(utterance.manifest), utterance.line});
  }
  return report;
}

void run(const CommandLine& command_line) {
  Options options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Reports word and character error rates over a whole test set.")) return;
  options.require_one_job();
  list.warn_about_unused(warn);

  const Report report =
      options.from_texts()
          ? Report{.evaluation = score_texts(options.reference_path, options.hypothesis_path, options.strict, warn)}
          : score_model(options);
  print_result(options.json ? as_json(report) : as_table(report, options.verbose));
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-eval", argc, argv, ds::cli::run); }
