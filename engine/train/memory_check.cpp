#include "engine/train/memory_check.h"

#include <algorithm>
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

}  // namespace

void check_memory(Communicator& ranks, const Model& model, TrainStep& step, const Task& task,
                  const TrainSettings& settings) {
  const auto largest_share = [&](const data::Corpus& corpus, const Indices& batch, int passes) {
    const Indices pass = heaviest(corpus, deal_utterances(corpus, batch, passes));
    return heaviest(corpus, deal_utterances(corpus, pass, ranks.size()));
  };
  const data::Corpus& train = task.training_set();
  const Indices share =
      largest_share(train, data::largest_batch(task.sizes(train), settings.batches), settings.micro_batches);
  naming_clips_if_out_of_memory(train, share, [&] { step.rehearse(task.blank_batch(model, train, share)); });

  for (const ValidationSet& set : task.validation_sets()) {
    const data::Corpus& corpus = *set.corpus;
    const Indices held_out =
        largest_share(corpus, heaviest(corpus, data::plan_by_length(task.sizes(corpus), settings.batches)), 1);
    naming_clips_if_out_of_memory(corpus, held_out, [&] {
      Context ctx(ranks.stream(), Mode::inference);
      model.forward(ctx, task.blank_batch(model, corpus, held_out), nullptr);
    });
  }
}

}  // namespace ds
