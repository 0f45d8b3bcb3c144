#include "engine/train/step.h"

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
  BucketedReduction(Communicator& ranks, Tensor gradients, int64_t bucket_size)
      : ranks_(ranks),
        gradients_(std::move(gradients)),
        bucket_size_(bucket_size),
        unsent_(gradients_.size()),
        final_from_(unsent_) {}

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
  void send_from(int64_t first) {
    ranks_.start_all_reduce(gradients_.slice(first, {unsent_ - first}));
    unsent_ = first;
  }

  Communicator& ranks_;
  Tensor gradients_;
  int64_t bucket_size_, unsent_, final_from_;
};

struct Totals {
  double loss = 0, squared_norm = 0;
};

}  // namespace

void StepOptions::describe(OptionList& list) {
  optimizer.describe(list);
  list.add_choice("loss-reduction", reduction, {"mean", "sum"}, "How the losses of a batch's utterances are combined");
}

TrainStep::TrainStep(Communicator& ranks, Model& model, const StepOptions& options)
    : ranks_(ranks),
      model_(model),
      options_(options),
      optimizer_(ranks.stream(), model.parameters(), options.optimizer),
      statistics_before_(Tensor::empty(ranks.stream(), model.parameters().statistics().shape())) {}

Tensor TrainStep::accumulate(Context& ctx, const data::Batch& share, double scale,
                             const Context::GradientsFinal& on_final) {
  const Targets targets{make_layout(share.target_lengths), share.targets};
  const Var losses = model_.forward(ctx, share, &targets).losses;
  ctx.backward(losses, static_cast<float>(scale), on_final);
  return losses.value();
}

StepResult TrainStep::measure(std::span<const SharedBatch> passes, RandomKey key) {
  Stream& stream = ranks_.stream();
  const ParameterStore& parameters = model_.parameters();
  parameters.gradients().zero(stream);
  statistics_before_.copy_from(stream, parameters.statistics());

  size_t utterances = 0, my_utterances = 0;
  for (const SharedBatch& pass : passes) {
    utterances += pass.whole.indices.size();
    my_utterances += pass.mine.indices.size();
  }
  const double scale =
      options_.reduction == LossReduction::mean ? 1 / std::max(static_cast<double>(utterances), 1.0) : 1;

  BucketedReduction reduction(ranks_, parameters.gradients(), options_.bucket_size);
  std::vector<float> losses(my_utterances);
  std::span<float> unfilled = losses;
  for (const SharedBatch& pass : passes) {
    Context ctx(ranks_, Mode::training, keys_for(pass.mine, key));
    const Tensor pass_losses = accumulate(ctx, pass.mine, scale, [&](int64_t first) {
      if (&pass == &passes.back()) reduction.final_from(first);
    });
    pass_losses.download(stream, unfilled.first(pass_losses.size()));
    unfilled = unfilled.subspan(pass_losses.size());
  }
  reduction.finish();

  Totals mine;
  optimizer_.squared_gradient_norm().download<double>(stream, {&mine.squared_norm, 1});
  ranks_.wait();
  mine.loss = std::accumulate(losses.begin(), losses.end(), 0.0);

  // All take the first rank's norm: another kind of processor could round it differently, and would then drift away.
  const std::vector<Totals> totals = from_each_rank(ranks_, mine);
  StepResult result{.gradient_norm = std::sqrt(totals.front().squared_norm)};
  for (const Totals& rank : totals) result.loss += scale * rank.loss;
  result.applied = std::isfinite(result.loss) && std::isfinite(result.gradient_norm);
  return result;
}

void TrainStep::restore_statistics() {
  model_.parameters().statistics().copy_from(ranks_.stream(), statistics_before_);
}

StepResult TrainStep::operator()(std::span<const SharedBatch> passes, double lr, RandomKey key) {
  const StepResult result = measure(passes, key);
  if (result.applied) {
    optimizer_.update(lr, result.gradient_norm);
  } else {
    restore_statistics();
  }
  return result;
}

bool TrainStep::would_be_finite(std::span<const SharedBatch> passes, RandomKey key) {
  const bool finite = measure(passes, key).applied;
  restore_statistics();
  return finite;
}

StepResult TrainStep::operator()(const data::Batch& batch, double lr, RandomKey key) {
  const SharedBatch shared = share_batch(ranks_, batch);
  return (*this)({&shared, 1}, lr, key);
}

void TrainStep::rehearse(const data::Batch& share) {
  Stream& stream = ranks_.stream();
  statistics_before_.copy_from(stream, model_.parameters().statistics());
  Context ctx(stream, Mode::training, keys_for(share, RandomKey(0)));
  accumulate(ctx, share, 1, nullptr);
  restore_statistics();
  ranks_.wait();
}

}  // namespace ds
