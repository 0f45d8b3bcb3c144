#pragma once

#include <string>
#include <vector>

#include "data/corpus/skip_limit.h"
#include "data/manifests/pipes.h"
#include "data/transcripts/transcript_file.h"
#include "engine/infer/evaluate.h"
#include "engine/infer/options/diarize_options.h"
#include "engine/infer/skip_report.h"
#include "engine/metrics/der.h"
#include "tools/cli/compute.h"
#include "tools/eval/analysis.h"
#include "tools/eval/compare_options.h"
#include "tools/eval/normalizer_options.h"
#include "tools/eval/tune_lm_options.h"

namespace ds::cli {

struct EvalOptions {
  std::string model_path, model_conf;
  std::vector<std::string> manifests, references, hypotheses;
  data::TranscriptFormat reference_format = data::TranscriptFormat::automatic;
  data::TranscriptFormat hypothesis_format = data::TranscriptFormat::automatic;
  std::string reference_column, hypothesis_column;
  bool cpwer = false, merge_channels = false, score_ignored_segments = false;
  bool json = false, verbose = false;
  data::SkipLimit skips;
  data::Pipes pipes;
  ComputeOptions compute;
  EvaluationOptions evaluation;
  data::TextRules text;
  NormalizerOptions normalizer;
  AnalysisOptions analysis;
  CompareOptions compare;
  bool details = false, alignments = false;
  std::string utt2spk, page, trn_folder, espnet_result;
  DiarizeOptions diarizing;
  bool chunk_by_chunk = false, tune_threshold = false;
  DerOptions der;
  std::vector<std::string> uems;
  std::string only_ids;
  TuneLmOptions tuning;
  std::string tuned_model;

  Settings given;
  // Known once the model or the two files are read. Only then can the options that have no effect be named.
  bool scores_turns = false;

  void describe(OptionList& list);
  bool tunes() const { return tuning.wanted || tune_threshold; }
  bool from_files() const { return !references.empty() || !hypotheses.empty(); }
  // Throws UsageError unless there is either a model with manifests or a pair of files.
  void require_one_source() const;
  // It leaves the limit to fault_of_score(), since a score is printed however incomplete it is.
  SkipReport skip_report(const data::Corpus& corpus, Warn warn) const;
  // Why a score that has been printed must still fail the command, or "".
  std::string fault_of_score(int64_t skipped, int64_t rows, bool finite) const;
};

// In the order of TranscriptFormat.
std::vector<std::string> transcript_format_names();
bool may_be_table(data::TranscriptFormat format);

// The console's warn(), or else nothing.
Warn warn_if(bool speaks);

}  // namespace ds::cli
