#include "tools/eval/outputs.h"

#include <algorithm>

#include "common/file.h"
#include "data/text/transcript_file.h"
#include "tools/cli/console.h"
#include "tools/eval/error_page.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char *kReferenceTrn = "ref.trn", *kHypothesisTrn = "hyp.trn";

void check_output(const fs::path& path, const EvalOptions& options) {
  std::error_code reported_on_writing;
  for (const auto& inputs :
       {options.references, options.hypotheses, options.manifests, std::vector{options.model_path, options.utt2spk}}) {
    for (const std::string& input : inputs) {
      if (fs::equivalent(path, input, reported_on_writing))
        fail<UsageError>("{} is an input, and would be overwritten; write the output elsewhere", path.string());
    }
  }
  if (fs::is_directory(path, reported_on_writing)) fail<UsageError>("{} is a folder; name a file", path.string());
  fs::create_directories(path.parent_path(), reported_on_writing);
  const AtomicFile trial(path);
}

void write_output(const fs::path& path, const std::string& contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

void write_trn(const fs::path& path, const Evaluation& evaluation, std::string ScoredUtterance::*text) {
  std::vector<data::TranscriptLine> transcripts;
  transcripts.reserve(evaluation.utterances.size());
  for (const ScoredUtterance& u : evaluation.utterances) transcripts.push_back({u.id, u.*text, u.speaker});
  write_output(path, data::as_trn(transcripts));
  const auto marked = std::find_if(transcripts.begin(), transcripts.end(),
                                   [](const data::TranscriptLine& t) { return data::has_sclite_markup(t.text); });
  if (marked == transcripts.end()) return;
  warn(fmt::format("{} line {}: sclite takes {{ ; * \\ and a lone @ for markup, so its counts may differ",
                   path.string(), marked - transcripts.begin() + 1));
}

}  // namespace

void check_outputs(const EvalOptions& options) {
  if (!options.espnet_result.empty()) check_output(options.espnet_result, options);
  if (!options.page.empty()) check_output(options.page, options);
  if (options.trn_folder.empty()) return;
  for (const char* name : {kReferenceTrn, kHypothesisTrn}) check_output(fs::path(options.trn_folder) / name, options);
}

void print_report(const Report& report, const EvalOptions& options) {
  if (report.evaluation.errors.words.reference_length == 0)
    warn("the references hold no words, so each rate is 100 times its errors");
  const Analysis analysis(report.evaluation, options.analysis);
  if (options.analysis.resampled == Resampled::speakers && analysis.speakers().empty())
    warn("--bootstrap-by speakers: no speaker is known, so each utterance counts as one");
  print_result(options.json ? as_json(report, analysis, options) : as_table(report, analysis, options));
  if (!options.page.empty()) write_output(options.page, as_page(report, analysis, options));
  if (options.trn_folder.empty()) return;
  write_trn(fs::path(options.trn_folder) / kReferenceTrn, report.evaluation, &ScoredUtterance::reference);
  write_trn(fs::path(options.trn_folder) / kHypothesisTrn, report.evaluation, &ScoredUtterance::hypothesis);
}

}  // namespace ds::cli
