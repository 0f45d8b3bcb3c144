#include "engine/train/memory_check.h"

#include <algorithm>
#include <numeric>

#include "common/resident_memory.h"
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

Indices largest_share(const Communicator& ranks, const data::Corpus& corpus, const Indices& batch, int passes) {
  const Indices pass = heaviest(corpus, deal_utterances(corpus, batch, passes));
  return heaviest(corpus, deal_utterances(corpus, pass, ranks.size()));
}

data::Plan window_with_largest_batch(const data::Planner& planner) {
  return planner.by_length(planner.window_of_largest_batch());
}

void rehearse_validation(Communicator& ranks, const Model& model, const Task& task) {
  for (const ValidationSet& set : task.validation_sets()) {
    const data::Corpus& corpus = *set.corpus;
    const Indices share =
        largest_share(ranks, corpus, heaviest(corpus, window_with_largest_batch(task.planner(corpus))), 1);
    naming_clips_if_out_of_memory(corpus, share, [&] {
      task.rehearse_validation(ranks.stream(), model, task.blank_batch(model, corpus, share));
    });
  }
}

// Real audio, since its decoders and the loader's threads take memory too. As many batches are held as a step can have.
void rehearse_loading(const Communicator& ranks, const Model& model, const Task& task, const TrainOptions& options) {
  const data::Corpus& corpus = task.training_set();
  const int passes = options.settings.micro_batches;
  data::Plan plan = window_with_largest_batch(task.planner(corpus));
  const auto last = plan.begin() + std::min<int64_t>(options.loader.num_workers + 1 + passes, std::ssize(plan));
  std::partial_sort(plan.begin(), last, plan.end(),
                    [&](const Indices& a, const Indices& b) { return samples_in(corpus, a) > samples_in(corpus, b); });
  plan.erase(last, plan.end());
  for (Indices& batch : plan) batch = largest_share(ranks, corpus, batch, passes);

  const Feed feed = task.feed(model);
  data::Loader loader([&](std::span<const int64_t> items) { return feed(items, RandomKey(0)); }, std::move(plan),
                      options.loader);
  std::vector<data::Batch> held;
  while (std::optional<data::Batch> batch = loader.next()) held.push_back(std::move(*batch));
}

size_t less_or_zero(size_t from, size_t taken) { return from - std::min(from, taken); }

std::string in_mib(size_t bytes) { return fmt::format("{} MiB", (bytes + (size_t{1} << 20) - 1) >> 20); }

}  // namespace

std::string check_memory(Communicator& ranks, const Model& model, TrainStep& step, const Task& task,
                         const TrainOptions& options, const HostBudget& budget) {
  Stream& stream = ranks.stream();
  const bool on_cpu = !stream.device().is_cuda();
  const auto allow_more_tensors = [&](size_t held, size_t taken) {
    if (on_cpu) stream.limit_memory(held + less_or_zero(budget.bytes, taken) / budget.cpu_ranks);
  };
  const std::string allowance = on_cpu && budget.cpu_ranks > 1
                                    ? fmt::format("the process has a limit of {} for each of its {} CPU ranks",
                                                  in_mib(budget.bytes / budget.cpu_ranks), budget.cpu_ranks)
                                    : "the process has a limit of " + in_mib(budget.bytes);
  // A limit stops the rehearsal with a message, where the system would kill it.
  const size_t at_rest = resident_memory().anonymous + model.parameters().mapped_bytes();
  ranks.all_gather("");
  if (at_rest > budget.bytes) {
    fail<OutOfMemory>(
        "the model and its optimiser do not fit: the run needs {} before any batch, and {}. Freeze more, use a smaller "
        "model, or raise any --memory-limit.",
        in_mib(at_rest), allowance);
  }
  allow_more_tensors(stream.memory_use().in_use, at_rest);

  const data::Corpus& train = task.training_set();
  const Indices share =
      largest_share(ranks, train, task.planner(train).largest_batch(), options.settings.micro_batches);
  naming_clips_if_out_of_memory(train, share, [&] {
    try {
      step.rehearse(task.blank_batch(model, train, share));
    } catch (const OutOfMemory& error) {
      if (!on_cpu) throw;
      fail<OutOfMemory>("{}, since {}", error.what(), allowance);
    }
  });
  const int64_t chunks_taken = stream.memory_use().acquisitions;
  rehearse_validation(ranks, model, task);
  // A pool that has grown meanwhile places the same tensors otherwise the next time, and may grow again.
  if (stream.memory_use().acquisitions > chunks_taken) rehearse_validation(ranks, model, task);
  rehearse_loading(ranks, model, task, options);
  ranks.all_gather("");

  const size_t tensors = stream.memory_use().peak_in_use, needed = resident_memory().peak + task.cache_growth(model);
  naming_clips_if_out_of_memory(train, share, [&] {
    if (needed > budget.bytes)
      fail<OutOfMemory>("with its loaders and caches the run needs {}, and {}", in_mib(needed), allowance);
  });
  allow_more_tensors(tensors, needed);
  if (on_cpu) return fmt::format("memory: about {} at the peak", in_mib(needed));
  return fmt::format("memory: about {} at the peak, and {} of tensors on {}", in_mib(needed), in_mib(tensors),
                     stream.device().name());
}

}  // namespace ds
