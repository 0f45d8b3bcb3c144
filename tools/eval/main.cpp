#include <algorithm>
#include <mutex>

#include "common/outputs.h"
#include "data/diarization/rttm.h"
#include "engine/model/model_file.h"
#include "engine/runner/agreement.h"
#include "engine/runner/gpu_speed.h"
#include "models/open/open_model.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/peers/invocation.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/cli/shared_work.h"
#include "tools/eval/input_files.h"
#include "tools/eval/outputs.h"
#include "tools/eval/score_speakers.h"
#include "tools/eval/score_texts.h"
#include "tools/eval/score_turns.h"
#include "tools/eval/test_set.h"

namespace ds::cli {
namespace {

void score_files(EvalOptions& options, const OptionList& list) {
  const auto kinds = options.cpwer ? std::vector<std::string>{".stm", ".json"} : std::vector<std::string>{".rttm"};
  const std::vector<TextFile> references = read_all(options.references, kinds),
                              hypotheses = read_all(options.hypotheses, kinds);
  const auto has_rttm = [](const std::vector<TextFile>& files) {
    return std::any_of(files.begin(), files.end(),
                       [](const TextFile& file) { return data::looks_like_rttm(file.text); });
  };
  outputs::note_input(options.utt2spk);
  outputs::check_all();
  options.scores_turns = has_rttm(references) || has_rttm(hypotheses);
  if (options.scores_turns) options.compare.refuse("with RTTM: it compares transcripts");
  if (options.scores_turns && options.cpwer) fail<UsageError>("--cpwer needs STM or SegLST, since RTTM has no words");
  if (options.cpwer) options.compare.refuse("with --cpwer");
  if (options.compare.is_model)
    options.compare.refuse(
        "with a model and --hyp, which has no audio. Give a file of that model's hypotheses, or give the model as "
        "--model-path and compare it with the file.");
  list.warn_about_unused(warn);
  if (options.scores_turns) {
    print_report(score_rttm(references, hypotheses, read_uems(options.uems), options), options);
    return;
  }
  options.text.validate();
  if (options.cpwer) return print_report(score_by_speaker(references, hypotheses, options, warn), options);
  if (references.size() > 1 || hypotheses.size() > 1)
    fail<UsageError>(
        "--ref and --hyp take one file of transcripts each; only RTTM may come in several, and STM or SegLST with "
        "--cpwer");
  print_report(score_texts(references.front(), hypotheses.front(), options, warn), options);
}

void score_model(EvalOptions& options, OptionList& list) {
  const Compute compute(options.compute, Mode::inference);
  const Warn tell = warn_if(compute.leads());
  // The model says what to read the manifests as, and the ranks of a process then share them.
  std::mutex reading;
  std::unique_ptr<TestSet> test_set;
  Settings work;
  std::string fault;
  compute.run([&](Communicator& ranks) {
    const bool has_other_processes = ranks.size() > std::ssize(compute.devices());
    const std::unique_ptr<Model> model =
        open_model(options.model_path, ranks.stream(),
                   {side_files(options.model_conf), warn_if(ranks.rank() == 0), compute.precision()});
    const CompareOptions& compare = options.compare;
    const std::unique_ptr<Model> second =
        compare.is_model
            ? open_model(compare.path, ranks.stream(),
                         {.warn = compare.naming_it(warn_if(ranks.rank() == 0)), .precision = compute.precision()})
            : nullptr;
    if (const std::lock_guard lock(reading); !test_set) {
      std::unique_ptr<TestSet> set = make_test_set(*model);
      options.scores_turns = set->has_turns();
      list.apply_defaults(model->decoding());  // whether an option has an effect may depend on these
      list.apply_defaults({{"lm-path", model->bundled_lm_path()}});
      if (model->has_labels()) list.apply_defaults(settings_of(scoring_rules(*model)));
      list.warn_about_unused(tell);
      work = set->read(*model, second.get(), options, compute.threads(), /*hashes_files=*/has_other_processes, tell);
      work.merge(shared_options(list, {"model-path", "model-conf", "test-manifest", "only-ids", "uem", "lm-path",
                                       "boost-file", "report", "trn", "result-label", "tuned-model", "compare-with"}));
      test_set = std::move(set);
      work["model"] = model_checksum(options.model_path, *model, ranks.stream());
      work["second model"] = second ? model_checksum(compare.path, *second, ranks.stream()) : "none";
    }
    require_agreement(ranks, work);
    settle_and_log_kernels(ranks, *model, Mode::inference);
    if (ranks.rank() == 0) outputs::check_all();
    const std::string advice = advice_on_precision(ranks.stream(), compute.precision());
    if (ranks.rank() == 0 && !advice.empty()) note(advice);
    const std::string found = test_set->score(ranks, *model, second.get(), options);
    if (ranks.rank() == 0) fault = found;
  });
  if (!fault.empty()) throw Error(fault);
}

void run(const CommandLine& command_line) {
  EvalOptions options;
  OptionList list;
  std::string config;
  describe_recipes(list, config);
  options.describe(list);
  Invocation invocation(command_line, kEval, read_recipes(command_line));
  if (!invocation.read(list, "Reports word and character error rates, or the diarization error rate.")) return;
  invocation.print_notices();
  options.require_one_source();
  options.model_path = fetch_model(options.model_path);
  if (options.tuning.wanted) options.compare.refuse("with --tune-lm; tune first, and then compare");
  options.compare.locate();
  options.given = list.given_settings();
  options.tuning.validate(options.given);
  if (options.tune_threshold && options.given.contains("cluster-threshold"))
    fail<UsageError>("--tune-threshold chooses --cluster-threshold; give only one of them");
  options.text.normalizer = options.normalizer.make();
  add_outputs(options);
  if (options.from_files()) {
    score_files(options, list);
  } else {
    score_model(options, list);
  }
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-eval", argc, argv, ds::cli::run); }
