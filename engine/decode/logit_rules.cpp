#include "engine/decode/logit_rules.h"

#include <numeric>

#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"

namespace ds {

BanSymbol::BanSymbol(Context& ctx, int32_t classes, int32_t symbol) {
  std::vector<float> mask(classes);
  mask[symbol] = static_cast<float>(kImpossible);
  mask_ = Var(Tensor::from_host(ctx.stream(), {classes}, mask));
}

Var BanSymbol::apply(Context& ctx, std::span<const Extension> /*rows*/, const Var& scores) {
  return add_bias(ctx, scores, mask_);
}

AddScorer::AddScorer(Scorer& scorer, int32_t classes, double weight)
    : scorer_(scorer), symbols_(classes), weight_(weight) {
  std::iota(symbols_.begin(), symbols_.end(), 0);
}

Var AddScorer::apply(Context& ctx, std::span<const Extension> rows, const Var& scores) {
  std::vector<double> of_row(symbols_.size());
  std::vector<float> all;
  all.reserve(rows.size() * symbols_.size());
  for (int32_t row = 0; row < std::ssize(rows); ++row) {
    scorer_.score(row, symbols_, of_row);
    for (const double score : of_row) all.push_back(static_cast<float>(weight_ * score));
  }
  return add(ctx, scores, Var(Tensor::from_host(ctx.stream(), scores.shape(), all), scores.layout()));
}

}  // namespace ds
