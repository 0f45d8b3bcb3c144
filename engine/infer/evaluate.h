// Scores a model on a corpus. Validation during training and dsengine-eval both use this, so they cannot disagree.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/batching/loader.h"
#include "data/batching/plan.h"
#include "data/corpus/corpus.h"
#include "engine/comm/communicator.h"
#include "engine/decode/options/decode_options.h"
#include "engine/metrics/error_rate.h"
#include "engine/metrics/scores.h"
#include "engine/model/model.h"

namespace ds {

// An entry of an n-best list.
struct Alternative {
  std::string text;
  double score = 0;
  std::vector<std::string> tokens;  // special symbols included, so they tell entries of the same text apart
};

struct ScoredUtterance {
  std::string id, reference, hypothesis;
  // Absent if the reference has characters that are not labels, or more labels than its frames can hold.
  std::optional<double> loss;
  bool capped = false;             // the search cut the hypothesis off at its length limit
  std::vector<Alternative> nbest;  // only with EvaluationOptions::lists_nbest
  int32_t set = 0;                 // as data::Utterance has it
  std::string speaker;             // empty if unknown
  ErrorCounts errors;              // Evaluation::add() counts them
};

struct Evaluation {
  std::vector<ScoredUtterance> utterances;  // in input order
  ErrorCounts errors;
  int64_t frames = 0, blank_frames = 0;
  int64_t teacher_forced_hits = 0, teacher_forced_steps = 0;
  int64_t nonfinite = 0;  // utterances whose output holds a NaN

  void add(ScoredUtterance utterance);
  // The loss is the mean over the utterances that have one.
  Scores scores() const;
};

struct EvaluationOptions {
  data::BatchOptions batches;
  data::LoaderOptions loader;
  DecodeOptions decoding;
  bool lists_nbest = false;
  std::optional<data::TextRules> text;     // in place of scoring_rules(), but not for the loss
  const data::Planner* planner = nullptr;  // the corpus's, if it is at hand
};

data::Planner planner_of(const data::Corpus& corpus, const Model& model, const EvaluationOptions& options);

// Gives the batch the targets of its utterances, and says which could be spelt. The others get empty ones. A
// text that the labels' own rules leave unspelt is tried in their `written` form.
std::vector<bool> spell_references(const data::Corpus& corpus, const data::Labels& labels,
                                   const data::TextRules& written, data::Batch& batch);

// Every rank calls this and gets the whole result. `on_batch` sees each global batch, without its features, once it is
// decoded. The utterances in its `failed` are left out of the scores.
Evaluation evaluate(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                    const EvaluationOptions& options, const std::function<void(const data::Batch&)>& on_batch);

}  // namespace ds
