#include <algorithm>
#include <mutex>
#include <set>

#include "common/outputs.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/folder.h"
#include "data/batching/front_end.h"
#include "data/diarization/rttm.h"
#include "engine/infer/decode_options.h"
#include "engine/model/model_file.h"
#include "engine/runner/agreement.h"
#include "models/open/open_model.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/peers/invocation.h"
#include "tools/cli/program.h"
#include "tools/cli/recipe.h"
#include "tools/cli/shared_work.h"
#include "tools/eval/only_ids.h"
#include "tools/eval/outputs.h"
#include "tools/eval/score_recognizer.h"
#include "tools/eval/score_texts.h"
#include "tools/eval/score_turns.h"

namespace ds::cli {
namespace {

// Each once, with a folder standing for the files under it that have the extension.
std::vector<std::string> files_of(const std::vector<std::string>& paths, std::string_view extension) {
  std::vector<std::string> files;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    std::vector<std::filesystem::path> found{path};
    if (std::error_code reported_on_reading; std::filesystem::is_directory(path, reported_on_reading)) {
      found = data::files_under(path, "folder");
      std::erase_if(found, [&](const std::filesystem::path& file) {
        return ascii_lower(file.extension().string()) != extension || file.filename().string().starts_with('.');
      });
      if (found.empty()) fail("the folder {} holds no {} file", path, extension);
    }
    for (const std::filesystem::path& file : found) {
      if (seen.insert(file.string()).second) files.push_back(file.string());
    }
  }
  return files;
}

std::vector<TextFile> read_all(const std::vector<std::string>& paths) {
  std::vector<TextFile> files;
  for (const std::string& path : files_of(paths, ".rttm")) files.push_back({path, read_text_file(path)});
  return files;
}

std::optional<data::Uem> given_uem(const EvalOptions& options) {
  if (options.uems.empty()) return std::nullopt;
  return data::Uem::read(files_of(options.uems, ".uem"));
}

void score_files(EvalOptions& options, const OptionList& list) {
  const std::vector<TextFile> references = read_all(options.references), hypotheses = read_all(options.hypotheses);
  const auto has_rttm = [](const std::vector<TextFile>& files) {
    return std::any_of(files.begin(), files.end(),
                       [](const TextFile& file) { return data::looks_like_rttm(file.text); });
  };
  outputs::note_input(options.utt2spk);
  outputs::check_all();
  if (has_rttm(references) || has_rttm(hypotheses)) options.job = Job::diarization;
  list.warn_about_unused(warn);
  if (options.job == Job::diarization) {
    print_report(score_rttm(references, hypotheses, given_uem(options), options), options.json);
    return;
  }
  if (references.size() > 1 || hypotheses.size() > 1)
    fail<UsageError>("--ref and --hyp take one file of transcripts each; only RTTM may come in several");
  options.text.validate();
  print_report({.evaluation = score_texts(references.front(), hypotheses.front(), options, warn), .text = options.text},
               options);
}

// The files are hashed only where there is another process to compare them with.
Settings work_of(const EvalOptions& options, const OptionList& list, const data::Corpus& rows, bool hashes_files) {
  Settings work = shared_options(list, {"model-path", "model-conf", "test-manifest", "only-ids", "uem", "lm-path",
                                        "boost-file", "report", "trn", "result-label", "tuned-model"});
  work["test set"] = describe_contents(rows);
  if (!hashes_files) return work;
  work["test audio"] = describe_audio(rows);
  work["language model"] = describe_file(options.evaluation.decoding.lm_path);
  work["boosted phrases"] = describe_file(options.evaluation.decoding.boost_file);
  return work;
}

void score_model(EvalOptions& options, OptionList& list) {
  const Compute compute(options.compute);
  const Warn tell = warn_if(compute.leads());
  // The model says what to read the manifests as, and the ranks of a process then share them.
  std::mutex reading;
  std::optional<data::Corpus> corpus;
  std::optional<data::Conversations> conversations;
  Settings work;
  std::string fault;
  compute.run([&](Communicator& ranks) {
    const bool has_other_processes = ranks.size() > std::ssize(compute.devices());
    const std::unique_ptr<Model> model =
        open_model(options.model_path, ranks.stream(), {side_files(options.model_conf), warn_if(ranks.rank() == 0)});
    if (const std::lock_guard lock(reading); !corpus && !conversations) {
      options.job = model->job();
      list.apply_defaults(model->decoding());  // whether an option has an effect may depend on these
      list.apply_defaults({{"lm-path", model->bundled_lm_path()}});
      if (model->has_labels()) list.apply_defaults(settings_of(scoring_rules(*model)));
      list.warn_about_unused(tell);
      const int sample_rate = model->features().options().sample_rate;
      if (options.job == Job::diarization) {
        const std::optional<data::Uem> uem = given_uem(options);
        conversations = data::Conversations::read(options.manifests, sample_rate, compute.threads(), tell,
                                                  uem ? &*uem : nullptr, &options.pipes);
        if (has_other_processes) conversations->hash_contents(compute.threads(), &options.pipes);
        work = work_of(options, list, conversations->recordings(), has_other_processes);
        work["turns"] = fmt::format("with hash {:016x}", conversations->fingerprint());
      } else {
        options.evaluation.decoding = decode_options(*model, options.given, tell);  // the ranks share a language model
        data::Corpus all =
            data::read_corpus_for(model->features(), options.manifests, compute.threads(), tell, &options.pipes);
        corpus = options.only_ids.empty() ? std::move(all) : rows_with_ids(all, options.only_ids);
        if (has_other_processes) corpus->hash_contents(compute.threads(), &options.pipes);
        work = work_of(options, list, *corpus, has_other_processes);
      }
      work["model"] = model_checksum(options.model_path, *model, ranks.stream());
    }
    require_agreement(ranks, work);
    if (ranks.rank() == 0) outputs::check_all();
    const std::string found = conversations ? score_diarizer(ranks, *model, *conversations, options)
                                            : score_recognizer(ranks, *model, *corpus, options);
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
  options.given = list.given_settings();
  options.tuning.validate(options.given);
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
