#include "engine/runner/shared_loader.h"

#include <map>
#include <utility>

#include "common/profile.h"
#include "common/stopwatch.h"
#include "engine/runner/deal.h"
#include "engine/runner/message.h"

namespace ds {
namespace {

data::Plan my_shares(const Communicator& ranks, const data::Corpus& corpus, const data::Plan& plan) {
  data::Plan shares;
  shares.reserve(plan.size());
  for (const auto& batch : plan)
    shares.push_back(std::move(deal_utterances(corpus, batch, ranks.size())[ranks.rank()]));
  return shares;
}

Message summary_of(const data::Batch& batch) {
  Message message;
  message.put(batch.indices)
      .put(batch.frames)
      .put(batch.target_lengths)
      .put(batch.targets)
      .put(batch.speed_unchanged)
      .put(batch.warnings)
      .put(batch.failed.size());
  for (const data::Skipped& row : batch.failed) message.put(row.utterance.position).put(row.reason);
  return message;
}

template <class T>
void append(std::vector<T>& all, Message& message) {
  for (T& item : message.take<std::vector<T>>()) all.push_back(std::move(item));
}

}  // namespace

SharedLoader::SharedLoader(Communicator& ranks, const data::Corpus& corpus, NextStage next_stage,
                           const data::LoaderOptions& options)
    : ranks_(ranks), corpus_(corpus), next_stage_(std::move(next_stage)), options_(options), coming_(open_stage()) {
  begin_next_stage();
}

SharedLoader::SharedLoader(Communicator& ranks, const data::Corpus& corpus, data::LoadBatch load, data::Plan plan,
                           const data::LoaderOptions& options)
    : SharedLoader(
          ranks, corpus,
          [only = std::optional(Stage{std::move(plan), std::move(load)})]() mutable {
            return std::exchange(only, std::nullopt);
          },
          options) {}

SharedLoader::SharedLoader(Communicator& ranks, const data::Planner& planner, data::LoadBatch load,
                           const data::LoaderOptions& options)
    : SharedLoader(
          ranks, planner.corpus(),
          [&planner, load = std::move(load), window = int64_t{0}]() mutable {
            return window < planner.windows() ? std::optional(Stage{planner.by_length(window++), load}) : std::nullopt;
          },
          options) {}

std::unique_ptr<SharedLoader::OpenStage> SharedLoader::open_stage() {
  std::optional<Stage> whole = next_stage_();
  if (!whole || whole->plan.empty()) return nullptr;
  auto stage = std::make_unique<OpenStage>();
  stage->whole = std::move(*whole);
  stage->mine = my_shares(ranks_, corpus_, stage->whole.plan);
  std::vector<int64_t> rows;
  for (const std::vector<int64_t>& share : stage->mine) rows.insert(rows.end(), share.begin(), share.end());
  stage->read_ahead.emplace(corpus_, std::move(rows));
  return stage;
}

void SharedLoader::begin_next_stage() {
  stage_ = std::move(coming_);
  if (!stage_) return;
  stage_->loader.emplace(std::move(stage_->whole.load), std::move(stage_->mine), options_);
  coming_ = open_stage();
}

std::optional<SharedLoader::Loaded> SharedLoader::load_mine() {
  if (!stage_) return std::nullopt;
  const profile::Span span("wait for data");
  const Stopwatch clock;
  Loaded loaded{{.mine = stage_->loader->next().value()}, std::move(stage_->whole.plan[stage_->taken++])};
  // Its first batches then load during the step on this one.
  if (stage_->taken == stage_->whole.plan.size()) begin_next_stage();
  seconds_waited_ += clock.seconds();
  return loaded;
}

void SharedLoader::look_ahead() {
  if (ahead_ || !ranks_.stream().device().is_cuda()) return;
  ahead_ = load_mine();
  if (!ahead_) return;
  const std::span<const float> features = ahead_->batch.mine.features;
  ahead_->batch.prefetched = ranks_.stream().prefetch(features.data(), features.size_bytes());
}

std::optional<SharedBatch> SharedLoader::next() {
  std::optional<Loaded> mine = ahead_ ? std::exchange(ahead_, std::nullopt) : load_mine();
  if (!mine) return std::nullopt;

  struct Item {
    int rank, frames;
    std::optional<std::vector<int>> target;
  };
  std::map<int64_t, Item> loaded;          // by index
  std::map<int64_t, std::string> reasons;  // by position
  SharedBatch batch = std::move(mine->batch);
  data::Batch& whole = batch.whole;
  int rank = 0;
  for (Message& message : summary_of(batch.mine).exchange(ranks_)) {
    const auto indices = message.take<std::vector<int64_t>>();
    const auto frames = message.take<std::vector<int>>();
    const auto target_lengths = message.take<std::vector<int>>();
    const auto targets = message.take<std::vector<int>>();
    auto target = targets.begin();
    for (size_t i = 0; i < indices.size(); ++i) {
      Item& item = loaded[indices[i]] = {rank, frames[i]};
      if (target_lengths.empty()) continue;
      item.target.emplace(target, target + target_lengths[i]);
      target += target_lengths[i];
    }
    append(whole.speed_unchanged, message);
    append(whole.warnings, message);
    for (auto failures = message.take<size_t>(); failures > 0; --failures) {
      const auto position = message.take<int64_t>();
      reasons[position] = message.take<std::string>();
    }
    ++rank;
  }

  int64_t samples = 0;
  for (const int64_t index : mine->planned) {
    const data::Utterance& utterance = corpus_[index];
    const auto found = loaded.find(index);
    if (found == loaded.end()) {
      whole.failed.push_back({utterance, reasons.at(utterance.position)});
      continue;
    }
    whole.indices.push_back(index);
    whole.frames.push_back(found->second.frames);
    if (found->second.target) whole.add_target(*found->second.target);
    batch.owners.push_back(found->second.rank);
    samples += utterance.samples;
  }
  whole.audio_seconds = static_cast<double>(samples) / corpus_.sample_rate();
  return batch;
}

}  // namespace ds
