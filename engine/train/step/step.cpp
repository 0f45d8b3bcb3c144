#include "engine/train/step/step.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/runner/message.h"

namespace ds {
namespace {

std::vector<RandomKey> keys_for(const data::Batch& share, RandomKey key) {
  std::vector<RandomKey> keys;
  keys.reserve(share.indices.size());
  for (const int64_t index : share.indices) keys.push_back(key / index);
  return keys;
}

// Sums the flat gradient over the ranks from its end towards its start, the order in which backward completes it. The
// buckets depend on the tape alone, so every rank cuts the same ones.
class BucketedReduction {
 public:
  BucketedReduction(Communicator& ranks, SharedOptimizer& optimizer, int64_t size, int64_t bucket_size)
      : ranks_(ranks), optimizer_(optimizer), bucket_size_(bucket_size), unsent_(size), final_from_(size) {}

  // A full bucket waits for one more layer. That is usually a BatchNorm, whose small sum would otherwise queue behind
  // the bucket and hold up the backward pass until it had arrived.
  void final_from(int64_t first) {
    const int64_t before = std::exchange(final_from_, first);
    if (first < before && unsent_ - before >= bucket_size_) send_from(first);
  }
  void finish() {
    if (unsent_ > 0) send_from(0);
    ranks_.finish_all_reduces();
  }

 private:
  void send_from(int64_t first) { unsent_ = optimizer_.start_sum({first, unsent_ - first}); }

  Communicator& ranks_;
  SharedOptimizer& optimizer_;
  int64_t bucket_size_, unsent_, final_from_;
};

}  // namespace

void StepOptions::describe(OptionList& list) {
  optimizer.describe(list);
  list.add_choice("loss-reduction", reduction, {"mean", "sum"},
                  "mean is the model's own average over a batch; sum is that times its utterances");
}

void StepOptions::describe_sharding(OptionList& list) {
  list.add("shard-optimizer", shard_optimizer,
           "Divide the optimiser's state among the ranks, in place of a copy on each; same model within rounding");
}

void require_trainable(Device device, Precision precision) {
  if (!device.is_cuda() && (precision == Precision::fp16 || precision == Precision::int8))
    fail<UsageError>("on the CPU, --precision {} is for inference; train with fp32 or bf16", name_of(precision));
}

TrainStep::TrainStep(Communicator& ranks, Model& model, const StepOptions& options)
    : ranks_(ranks),
      model_(model),
      options_(options),
      optimizer_(options.shard_optimizer && ranks.size() > 1
                     ? shard_optimizer(ranks, model.parameters(), options.optimizer, options.bucket_size)
                     : replicate_optimizer(ranks, model.parameters(), options.optimizer)),
      statistics_before_(Tensor::empty(ranks.stream(), model.parameters().statistics().shape())) {
  require_trainable(ranks.stream().device(), model.precision());
  if (model.precision() == Precision::fp16) loss_scale_.emplace();
}

std::vector<LossTerm> TrainStep::loss_terms(std::span<const SharedBatch> passes) const {
  data::Batch all;
  for (const SharedBatch& pass : passes) {
    const Targets targets = targets_of(pass.whole);
    for (int32_t i = 0; i < targets.layout->count(); ++i) all.add_target(targets.of(i));
  }
  std::vector<LossTerm> terms = model_.network().loss_terms(targets_of(all));
  if (options_.reduction == LossReduction::sum) {
    for (LossTerm& term : terms) term.weight *= static_cast<double>(all.target_lengths.size());
  }
  return terms;
}

std::vector<Var> TrainStep::accumulate(Context& ctx, const SharedBatch& pass, const std::vector<LossTerm>& terms,
                                       double loss_scale, const Context::GradientsFinal& on_final) {
  const Targets targets = targets_of(pass.mine);
  ctx.recompute_blocks(options_.recompute);
  std::vector<Var> losses = model_.forward(ctx, pass.mine, &targets, pass.prefetched.get()).losses;
  std::vector<Var> trained;  // a term may come from frozen layers alone
  std::vector<double> weights;
  for (size_t k = 0; k < terms.size(); ++k) {
    if (!losses.at(k).gradient().wanted()) continue;
    trained.push_back(losses[k]);
    weights.push_back(terms[k].weight * loss_scale);
  }
  if (trained.empty()) fail("the loss depends on no weight that is trained; freeze less");
  ctx.backward(trained, weights, on_final);
  return losses;
}

StepResult TrainStep::measure(std::span<const SharedBatch> passes, RandomKey key, double loss_scale,
                              const std::function<void()>& meanwhile) {
  Stream& stream = ranks_.stream();
  const double operations_before = stream.operations();
  ParameterStore& parameters = model_.parameters();
  parameters.drop_packed_weights();  // what a validation has packed would stay through the step
  parameters.gradients().zero(stream);
  statistics_before_.copy_from(stream, parameters.statistics());

  const std::vector<LossTerm> terms = loss_terms(passes);
  size_t my_utterances = 0;
  for (const SharedBatch& pass : passes) my_utterances += pass.mine.indices.size();

  BucketedReduction reduction(ranks_, *optimizer_, parameters.gradients().size(), options_.bucket_size);
  std::vector<std::vector<float>> losses(terms.size(), std::vector<float>(my_utterances));
  size_t done = 0;
  for (const SharedBatch& pass : passes) {
    Context ctx = model_.context(stream, Mode::training, keys_for(pass.mine, key));
    ctx.join_ranks([this](const Tensor& sums) { ranks_.all_reduce(sums); });
    const std::vector<Var> of_pass = accumulate(ctx, pass, terms, loss_scale, [&](int64_t first) {
      if (&pass == &passes.back()) reduction.final_from(first);
    });
    for (size_t k = 0; k < terms.size(); ++k)
      of_pass[k].value().download(stream, std::span(losses[k]).subspan(done, pass.mine.indices.size()));
    done += pass.mine.indices.size();
  }
  reduction.finish();

  const Tensor norm_parts = optimizer().squared_norm_parts();
  std::vector<double> squares(norm_parts.size());
  norm_parts.download<double>(stream, squares);
  if (meanwhile) meanwhile();
  ranks_.wait();
  std::vector<double> mine(terms.size() + 2);  // each term's sum, the operations, and the squared norm
  mine[terms.size()] = stream.operations() - operations_before;
  mine.back() = std::accumulate(squares.begin(), squares.end(), 0.0);
  for (size_t k = 0; k < terms.size(); ++k) mine[k] = std::accumulate(losses[k].begin(), losses[k].end(), 0.0);

  const std::vector<std::vector<double>> totals = from_each_rank(ranks_, mine);
  std::vector<double> squares_of_ranks(totals.size());
  std::ranges::transform(totals, squares_of_ranks.begin(), [](const std::vector<double>& rank) { return rank.back(); });
  StepResult result{.gradient_norm = std::sqrt(optimizer_->squared_norm(squares_of_ranks)) / loss_scale,
                    .loss_scale = loss_scale};
  for (size_t k = 0; k < terms.size(); ++k) {
    double term = 0;
    for (const std::vector<double>& rank : totals) term += terms[k].weight * rank[k];
    result.loss += term;
    if (terms.size() > 1) result.terms.emplace_back(terms[k].name, term);
  }
  for (const std::vector<double>& rank : totals) result.operations += rank[terms.size()];
  result.applied = std::isfinite(result.loss) && std::isfinite(result.gradient_norm);
  return result;
}

// Every rank has the same result, so all go round as often.
StepResult TrainStep::measure_in_range(std::span<const SharedBatch> passes, RandomKey key,
                                       std::optional<LossScale>& scale, const std::function<void()>& meanwhile) {
  StepResult result = measure(passes, key, scale ? scale->factor : 1, meanwhile);
  while (scale && std::isfinite(result.loss) && !result.applied && scale->halve()) {
    restore_statistics();
    result = measure(passes, key, scale->factor, nullptr);
  }
  return result;
}

void TrainStep::restore_statistics() {
  model_.parameters().statistics().copy_from(ranks_.stream(), statistics_before_);
}

StepResult TrainStep::operator()(std::span<const SharedBatch> passes, double lr, RandomKey key,
                                 const std::function<void()>& meanwhile) {
  std::optional<LossScale> scale = loss_scale_;
  StepResult result = measure_in_range(passes, key, scale, meanwhile);
  if (result.applied) {
    optimizer_->update(lr, result.gradient_norm, result.loss_scale);
    if (scale) scale->count_step();
    loss_scale_ = scale;
  } else {
    restore_statistics();
  }
  return result;
}

bool TrainStep::would_be_finite(std::span<const SharedBatch> passes, RandomKey key) {
  std::optional<LossScale> scale = loss_scale_;
  const bool finite = measure_in_range(passes, key, scale, nullptr).applied;
  restore_statistics();
  return finite;
}

void TrainStep::rehearse(const data::Batch& share) {
  Stream& stream = ranks_.stream();
  statistics_before_.copy_from(stream, model_.parameters().statistics());
  const std::span<const float> features = share.features;
  {
    // The two buffers that batches will take turns in.
    const auto present = stream.prefetch(features.data(), features.size_bytes());
    const auto next = stream.prefetch(features.data(), features.size_bytes());
  }
  Context ctx = model_.context(stream, Mode::training, keys_for(share, RandomKey(0)));
  ctx.keep_all_layers();
  accumulate(ctx, {.mine = share}, model_.network().loss_terms(targets_of(share)), 1, nullptr);
  restore_statistics();
  ranks_.wait();
}

}  // namespace ds
