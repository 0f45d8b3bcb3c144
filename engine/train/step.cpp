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

}  // namespace

void StepOptions::describe(OptionList& list) {
  optimizer.describe(list);
  list.add_choice("loss-reduction", reduction, {"mean", "sum"},
                  "mean is the model's own average over a batch; sum is that times its utterances");
}

TrainStep::TrainStep(Communicator& ranks, Model& model, const StepOptions& options)
    : ranks_(ranks),
      model_(model),
      options_(options),
      optimizer_(ranks.stream(), model.parameters(), options.optimizer),
      statistics_before_(Tensor::empty(ranks.stream(), model.parameters().statistics().shape())) {}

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

std::vector<Var> TrainStep::accumulate(Context& ctx, const data::Batch& share, const std::vector<LossTerm>& terms,
                                       const Context::GradientsFinal& on_final) {
  const Targets targets = targets_of(share);
  ctx.recompute_blocks(options_.recompute);
  std::vector<Var> losses = model_.forward(ctx, share, &targets).losses;
  std::vector<Var> trained;  // a term may come from frozen layers alone
  std::vector<double> weights;
  for (size_t k = 0; k < terms.size(); ++k) {
    if (!losses.at(k).gradient().wanted()) continue;
    trained.push_back(losses[k]);
    weights.push_back(terms[k].weight);
  }
  if (trained.empty()) fail("the loss depends on no weight that is trained; freeze less");
  ctx.backward(trained, weights, on_final);
  return losses;
}

StepResult TrainStep::measure(std::span<const SharedBatch> passes, RandomKey key) {
  Stream& stream = ranks_.stream();
  const ParameterStore& parameters = model_.parameters();
  parameters.gradients().zero(stream);
  statistics_before_.copy_from(stream, parameters.statistics());

  const std::vector<LossTerm> terms = loss_terms(passes);
  size_t my_utterances = 0;
  for (const SharedBatch& pass : passes) my_utterances += pass.mine.indices.size();

  BucketedReduction reduction(ranks_, parameters.gradients(), options_.bucket_size);
  std::vector<std::vector<float>> losses(terms.size(), std::vector<float>(my_utterances));
  size_t done = 0;
  for (const SharedBatch& pass : passes) {
    Context ctx(ranks_, Mode::training, keys_for(pass.mine, key));
    const std::vector<Var> of_pass = accumulate(ctx, pass.mine, terms, [&](int64_t first) {
      if (&pass == &passes.back()) reduction.final_from(first);
    });
    for (size_t k = 0; k < terms.size(); ++k)
      of_pass[k].value().download(stream, std::span(losses[k]).subspan(done, pass.mine.indices.size()));
    done += pass.mine.indices.size();
  }
  reduction.finish();

  std::vector<double> mine(terms.size() + 1);  // each term's sum, then the squared norm
  optimizer_.squared_gradient_norm().download<double>(stream, {&mine.back(), 1});
  ranks_.wait();
  for (size_t k = 0; k < terms.size(); ++k) mine[k] = std::accumulate(losses[k].begin(), losses[k].end(), 0.0);

  // All take the first rank's norm: another kind of processor could round it differently, and would then drift away.
  const std::vector<std::vector<double>> totals = from_each_rank(ranks_, mine);
  StepResult result{.gradient_norm = std::sqrt(totals.front().back())};
  for (size_t k = 0; k < terms.size(); ++k) {
    double term = 0;
    for (const std::vector<double>& rank : totals) term += terms[k].weight * rank[k];
    result.loss += term;
    if (terms.size() > 1) result.terms.emplace_back(terms[k].name, term);
  }
  result.applied = std::isfinite(result.loss) && std::isfinite(result.gradient_norm);
  return result;
}

void TrainStep::restore_statistics() {
  model_.parameters().statistics().copy_from(ranks_.stream(), statistics_before_);
}

StepResult TrainStep::operator()(std::span<const SharedBatch> passes, double lr, RandomKey key) {
  StepResult result = measure(passes, key);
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
  accumulate(ctx, share, model_.network().loss_terms(targets_of(share)), nullptr);
  restore_statistics();
  ranks_.wait();
}

}  // namespace ds
