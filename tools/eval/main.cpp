#include <mutex>

#include "data/batching/front_end.h"
#include "data/diarization/rttm.h"
#include "data/text/text_file.h"
#include "engine/infer/model_file.h"
#include "models/registry.h"
#include "tools/cli/console.h"
#include "tools/cli/program.h"
#include "tools/eval/score_recognizer.h"
#include "tools/eval/score_texts.h"
#include "tools/eval/score_turns.h"

namespace ds::cli {
namespace {

void score_files(EvalOptions& options, const OptionList& list) {
  const TextFile reference{options.reference_path, data::read_text_file(options.reference_path)};
  const TextFile hypothesis{options.hypothesis_path, data::read_text_file(options.hypothesis_path)};
  if (data::looks_like_rttm(reference.text) || data::looks_like_rttm(hypothesis.text)) options.job = Job::diarization;
  list.warn_about_unused(warn);
  if (options.job == Job::diarization) {
    print_report(score_rttm(reference, hypothesis, options), options.json);
  } else {
    print_report({.evaluation = score_texts(reference, hypothesis, options.strict, warn)}, options);
  }
}

void score_model(EvalOptions& options, OptionList& list) {
  const Compute compute(options.compute);
  const Warn tell = warn_if(compute.leads());
  // The model says what to read the manifests as, and the ranks of a process then share them.
  std::mutex reading;
  std::optional<data::Corpus> corpus;
  std::optional<data::Conversations> conversations;
  compute.run([&](Communicator& ranks) {
    const std::unique_ptr<Model> model = load_model(options.model_path, ranks.stream(), make_architecture);
    if (const std::lock_guard lock(reading); !corpus && !conversations) {
      options.job = model->job();
      list.apply_defaults(model->decoding());  // whether an option has an effect may depend on these
      list.warn_about_unused(tell);
      const int sample_rate = model->features().options().sample_rate;
      if (options.job == Job::diarization) {
        conversations = data::Conversations::read(options.manifests, sample_rate, compute.threads(), tell);
      } else {
        corpus = data::read_corpus_for(model->features(), options.manifests, compute.threads(), tell);
      }
    }
    if (conversations) {
      score_diarizer(ranks, *model, *conversations, options);
    } else {
      score_recognizer(ranks, *model, *corpus, options);
    }
  });
}

void run(const CommandLine& command_line) {
  EvalOptions options;
  OptionList list;
  options.describe(list);
  if (!command_line.parse(list, "Reports word and character error rates, or the diarization error rate.")) return;
  options.require_one_source();
  options.given = list.given_settings();
  if (options.from_files()) {
    score_files(options, list);
  } else {
    score_model(options, list);
  }
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::run_program("dsengine-eval", argc, argv, ds::cli::run); }
