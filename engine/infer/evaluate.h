// Scores a model on a corpus. Validation during training and dsengine-eval both use this, so they cannot disagree.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "data/batching/loader.h"
#include "data/batching/plan.h"
#include "data/manifests/corpus.h"
#include "engine/comm/communicator.h"
#include "engine/infer/model.h"
#include "engine/metrics/error_rate.h"

namespace ds {

struct ScoredUtterance {
  std::string id, reference, hypothesis;
  // Absent if the reference has characters that are not labels, or more labels than its frames can hold.
  std::optional<double> loss;
};

struct Evaluation {
  std::vector<ScoredUtterance> utterances;  // in input order
  ErrorCounts errors;
  int64_t frames = 0, blank_frames = 0;
  int64_t nonfinite = 0;  // utterances whose output holds a NaN

  void add(ScoredUtterance utterance);
  // Over the utterances that have a loss.
  std::optional<double> mean_loss() const;
  double blank_percent() const;
};

struct EvaluationOptions {
  data::BatchOptions batches;
  data::LoaderOptions loader;
};

// Every rank calls this and gets the whole result. `on_batch` sees each global batch, without its features, once it is
// decoded. The utterances in its `failed` are left out of the scores.
Evaluation evaluate(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                    const EvaluationOptions& options, const std::function<void(const data::Batch&)>& on_batch);

}  // namespace ds
