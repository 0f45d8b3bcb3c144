#include "tools/eval/outputs.h"

#include <algorithm>

#include "common/outputs.h"
#include "data/transcripts/transcript_file.h"
#include "engine/model/model_file.h"
#include "tools/cli/console.h"
#include "tools/cli/download.h"
#include "tools/cli/results.h"
#include "tools/eval/der_page.h"
#include "tools/eval/error_page.h"

namespace ds::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char *kReferenceTrn = "ref.trn", *kHypothesisTrn = "hyp.trn";

bool is_error_page(const fs::path& path) { return outputs::is_marked(path, "img-src data:\">\n<title>Errors of "); }

// A checkpoint would lose its optimiser, and another program's file its format.
bool can_be_tuned_in_place(const fs::path& path) {
  if (!is_model_file(path)) return false;
  const SafetensorsFile file(path);
  return std::none_of(file.entries().begin(), file.entries().end(),
                      [](const auto& entry) { return entry.first.starts_with(kOptimizerPrefix); });
}

void write_trn(const fs::path& path, const Evaluation& evaluation, std::string ScoredUtterance::*text,
               bool command_fails) {
  std::vector<data::TranscriptLine> transcripts;
  transcripts.reserve(evaluation.utterances.size());
  for (const ScoredUtterance& u : evaluation.utterances) transcripts.push_back({u.id, u.*text, u.speaker});
  write_result(path, data::as_trn(transcripts), command_fails);
  const auto marked = std::find_if(transcripts.begin(), transcripts.end(),
                                   [](const data::TranscriptLine& t) { return data::has_sclite_markup(t.text); });
  if (marked == transcripts.end()) return;
  warn(fmt::format("{} line {}: sclite takes {{ ; * \\ and a lone @ for markup, so its counts may differ",
                   path.string(), marked - transcripts.begin() + 1));
}

}  // namespace

void add_outputs(const EvalOptions& options) {
  if (const std::string& tuned = options.tuned_model; options.tunes()) {
    if (tuned.empty()) return;
    require_local_output("--tuned-model", tuned);
    std::error_code absent;
    const bool in_place = fs::equivalent(tuned, options.model_path, absent) && can_be_tuned_in_place(tuned);
    return outputs::add(
        {.name = "--tuned-model", .path = tuned, .kind = in_place ? outputs::Kind::updated : outputs::Kind::file});
  }
  if (!options.espnet_result.empty()) outputs::add({.name = "--result-label", .path = options.espnet_result});
  if (!options.page.empty()) outputs::add({.name = "--report", .path = options.page, .is_own = is_error_page});
  if (options.trn_folder.empty()) return;
  for (const char* name : {kReferenceTrn, kHypothesisTrn})
    outputs::add({.name = "--trn", .path = fs::path(options.trn_folder) / name});
}

void save_tuned_model(Model& model, Settings tuned, Stream& stream, const EvalOptions& options) {
  tuned.merge(Settings(model.decoding()));
  model.set_decoding(std::move(tuned));
  outputs::check(options.tuned_model);
  save_model(options.tuned_model, model, stream);
}

void print_report(const Report& report, const EvalOptions& options, bool command_fails) {
  if (report.evaluation.errors.words.reference_length == 0)
    warn("the references hold no words, so each rate is 100 times its errors");
  const Analysis analysis(report.evaluation, options.analysis);
  if (options.analysis.resampled == Resampled::speakers && analysis.speakers().empty())
    warn("--bootstrap-by speakers: no speaker is known, so each utterance counts as one");
  const auto comparison =
      report.other ? std::make_unique<Comparison>(report.evaluation, *report.other, analysis) : nullptr;
  print_result(options.json ? as_json(report, analysis, comparison.get(), options)
                            : as_table(report, analysis, comparison.get(), options));
  if (!options.page.empty())
    write_result(options.page, as_page(report, analysis, comparison.get(), options), command_fails);
  if (options.trn_folder.empty()) return;
  write_trn(fs::path(options.trn_folder) / kReferenceTrn, report.evaluation, &ScoredUtterance::reference,
            command_fails);
  write_trn(fs::path(options.trn_folder) / kHypothesisTrn, report.evaluation, &ScoredUtterance::hypothesis,
            command_fails);
}

void print_report(const DerReport& report, const EvalOptions& options, bool command_fails) {
  print_report(report, options.json);
  if (!options.page.empty()) write_result(options.page, as_page(report, options), command_fails);
}

}  // namespace ds::cli
