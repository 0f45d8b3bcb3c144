#include "engine/infer/evaluate.h"

#include <algorithm>
#include <cmath>

#include "engine/infer/recognize.h"
#include "engine/runner/out_of_memory.h"
#include "engine/runner/shared_loader.h"

namespace ds {
namespace {

// A reference that cannot be spelt is scored all the same. It gets an empty target, and its loss is discarded.
Targets encode_references(const data::Corpus& corpus, const data::Batch& batch, const data::Labels& labels) {
  std::vector<int32_t> all, lengths;
  for (const int64_t index : batch.indices) {
    const std::vector<int> ids = labels.encode(corpus[index].text).value_or(std::vector<int>());
    all.insert(all.end(), ids.begin(), ids.end());
    lengths.push_back(static_cast<int32_t>(ids.size()));
  }
  return {make_layout(std::move(lengths)), std::move(all)};
}

}  // namespace

void Evaluation::add(ScoredUtterance utterance) {
  errors += count_errors(utterance.reference, utterance.hypothesis);
  utterances.push_back(std::move(utterance));
}

std::optional<double> Evaluation::mean_loss() const {
  double sum = 0, count = 0;
  for (const ScoredUtterance& utterance : utterances) {
    sum += utterance.loss.value_or(0);
    count += utterance.loss ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

double Evaluation::blank_percent() const {
  return 100.0 * static_cast<double>(blank_frames) / static_cast<double>(std::max<int64_t>(frames, 1));
}

Evaluation evaluate(Communicator& ranks, const Model& model, const data::Corpus& corpus,
                    const EvaluationOptions& options, const std::function<void(const data::Batch&)>& on_batch) {
  Evaluation evaluation;
  std::vector<std::optional<ScoredUtterance>> in_order(corpus.size());
  SharedLoader loader(ranks, {.corpus = corpus, .features = model.features()},
                      data::plan_by_length(corpus.durations(), options.batches), options.loader);
  while (const std::optional<SharedBatch> batch = loader.next()) {
    const Targets targets = encode_references(corpus, batch->mine, model.labels());
    std::vector<Recognition> results;
    naming_clips_if_out_of_memory(corpus, batch->mine.indices,
                                  [&] { results = recognize(ranks, model, *batch, &targets); });
    for (size_t i = 0; i < results.size(); ++i) {
      Recognition& result = results[i];
      const data::Utterance& utterance = corpus[batch->whole.indices[i]];
      const bool has_loss = model.labels().encode(utterance.text) && std::isfinite(result.loss);
      in_order[batch->whole.indices[i]] = {.id = std::string(utterance.id),
                                           .reference = std::string(utterance.text),
                                           .hypothesis = std::move(result.text),
                                           .loss = has_loss ? std::optional<double>(result.loss) : std::nullopt};
      evaluation.nonfinite += result.finite ? 0 : 1;
      evaluation.frames += result.frames;
      evaluation.blank_frames += result.blank_frames;
    }
    on_batch(batch->whole);
  }
  for (std::optional<ScoredUtterance>& utterance : in_order) {
    if (utterance) evaluation.add(std::move(*utterance));
  }
  return evaluation;
}

}  // namespace ds
