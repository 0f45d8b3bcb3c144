#include "engine/train/memory_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/runner/deal.h"
#include "engine/runner/out_of_memory.h"

namespace ds {
namespace {

using Indices = std::vector<int64_t>;

int64_t samples_in(const data::Corpus& corpus, const Indices& indices) {
  return std::accumulate(indices.begin(), indices.end(), int64_t{0},
                         [&](int64_t sum, int64_t i) { return sum + corpus[i].samples; });
}

Indices heaviest(const data::Corpus& corpus, const data::Plan& batches) {
  return *std::max_element(batches.begin(), batches.end(), [&](const Indices& a, const Indices& b) {
    return samples_in(corpus, a) < samples_in(corpus, b);
  });
}

// Shuffling may bring the longest clips together, so a batch of a fixed count is taken to hold just those.
Indices largest_batch(const data::Corpus& corpus, const data::BatchOptions& options, bool shuffled) {
  const data::Plan plan = data::plan_by_length(corpus.durations(), options);
  if (!shuffled || options.batch_seconds > 0) return heaviest(corpus, plan);
  Indices longest;
  for (auto batch = plan.rbegin(); batch != plan.rend() && std::ssize(longest) < options.batch_size; ++batch) {
    longest.insert(longest.end(), batch->rbegin(), batch->rend());
  }
  longest.resize(std::min<size_t>(longest.size(), options.batch_size));
  return longest;
}

// Of the real sizes, with no audio read.
data::Batch blank_batch(const Model& model, const data::Corpus& corpus, const Indices& share, double speed) {
  data::Batch batch{.indices = share};
  for (const int64_t index : share) {
    const int frames = model.features().frames(std::llround(static_cast<double>(corpus[index].samples) / speed));
    const std::vector<int> target = model.labels().encode(corpus[index].text).value_or(std::vector<int>());
    batch.frames.push_back(frames);
    batch.features.resize(batch.features.size() + int64_t{frames} * model.features().width());
    batch.targets.insert(batch.targets.end(), target.begin(), target.end());
    batch.target_lengths.push_back(static_cast<int>(target.size()));
  }
  return batch;
}

}  // namespace

void check_memory(Communicator& ranks, const Model& model, TrainStep& step, const TrainingData& data,
                  const TrainSettings& settings) {
  const auto largest_share = [&](const data::Corpus& corpus, bool training) {
    const Indices batch = largest_batch(corpus, settings.batches, training && settings.batches.shuffle);
    const Indices pass = heaviest(corpus, deal_utterances(corpus, batch, training ? settings.micro_batches : 1));
    return heaviest(corpus, deal_utterances(corpus, pass, ranks.size()));
  };
  const double slowest = settings.augmentation.changes_speed() ? std::min(settings.augmentation.speed_min, 1.0) : 1.0;
  const Indices share = largest_share(data.train, true);
  naming_clips_if_out_of_memory(data.train, share,
                                [&] { step.rehearse(blank_batch(model, data.train, share, slowest)); });
  if (!data.validation) return;

  const Indices validation_share = largest_share(*data.validation, false);
  naming_clips_if_out_of_memory(*data.validation, validation_share, [&] {
    Context ctx(ranks.stream(), Mode::inference);
    model.forward(ctx, blank_batch(model, *data.validation, validation_share, 1), nullptr);
  });
}

}  // namespace ds
