#include "engine/ops/cross_entropy.h"

#include <numeric>

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/cross_entropy/cross_entropy.h"
#include "kernels/rearrange/rearrange.h"

namespace ds {
namespace {

void require_labelled(const Context& ctx, std::string_view op, const Var& logits, std::span<const int32_t> labels) {
  ctx.require_local(op, logits);
  require_sequences(op, logits);
  if (std::ssize(labels) != logits.rows()) fail("{}: {} rows were given {} labels", op, logits.rows(), labels.size());
  for (const int32_t label : labels) {
    if (label < 0 || label >= logits.cols()) fail("{}: label {} is not one of {} classes", op, label, logits.cols());
  }
}

Tensor sum_sequences(const Context& ctx, const Layout& layout, const Tensor& of_rows) {
  Tensor sums = ctx.empty({layout.count()});
  ctx.launch(kernels::SumSequences{.layout = layout, .x = of_rows, .sums = sums});
  return sums;
}

Tensor repeat_for_rows(const Context& ctx, const Layout& layout, const Tensor& of_sequences) {
  std::vector<int32_t> owners;
  for (int32_t s = 0; s < layout.count(); ++s) owners.insert(owners.end(), layout.length(s), s);
  Tensor of_rows = ctx.empty({layout.total()});
  ctx.launch(kernels::TakeRows{.rows = owners, .x = of_sequences, .y = of_rows});
  return of_rows;
}

}  // namespace

Var cross_entropy(Context& ctx, const Var& logits, std::span<const int32_t> labels, const TargetWeights& weights) {
  require_labelled(ctx, "cross_entropy", logits, labels);
  if (!weights.spread.empty() && std::ssize(weights.spread) != logits.cols()) {
    fail("cross_entropy: {} classes were given {} weights", logits.cols(), weights.spread.size());
  }

  const Tensor spread =
      weights.spread.empty() ? Tensor() : Tensor::from_host(ctx.stream(), {logits.cols()}, weights.spread);
  const auto total =
      static_cast<float>(std::accumulate(weights.spread.begin(), weights.spread.end(), double{weights.gold}));
  const auto targets = [spread, total, gold = weights.gold, kept = std::vector(labels.begin(), labels.end())] {
    return kernels::SoftTargets{.labels = kept, .gold = gold, .spread = spread, .total = total};
  };
  const Tensor losses = ctx.empty({logits.rows()}), log_sums = ctx.empty({logits.rows()});
  ctx.launch(
      kernels::CrossEntropyForward{.targets = targets(), .x = logits.value(), .loss = losses, .log_sums = log_sums});
  const Tensor y = sum_sequences(ctx, *logits.layout(), losses);
  return ctx.record(y, nullptr, {logits}, [logits, targets, log_sums](Context& c, const Tensor& dy) {
    const Tensor dloss = repeat_for_rows(c, *logits.layout(), dy), dx = logits.gradient().blank(c.stream());
    c.launch(kernels::CrossEntropyBackward{
        .targets = targets(), .x = logits.value(), .log_sums = log_sums, .dloss = dloss, .dx = dx});
    logits.gradient().add(c.stream(), dx);
  });
}

Tensor count_hits(Context& ctx, const Var& logits, std::span<const int32_t> labels) {
  require_labelled(ctx, "count_hits", logits, labels);
  const Tensor hits = ctx.empty({logits.rows()});
  ctx.launch(kernels::FindHits{.labels = labels, .x = logits.value(), .hits = hits});
  return sum_sequences(ctx, *logits.layout(), hits);
}

}  // namespace ds
