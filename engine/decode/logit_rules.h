// What a search does to a decoder's scores on the device, before it takes the best few.
#pragma once

#include <span>
#include <vector>

#include "engine/core/context.h"
#include "engine/decode/scorer.h"

namespace ds {

// A rule changes which symbols are taken. They then keep the log-probabilities that the decoder gave them.
class LogitRule {
 public:
  virtual ~LogitRule() = default;

  // [rows, classes] -> [rows, classes], once in each step. A symbol at minus infinity is never taken.
  virtual Var apply(Context& ctx, std::span<const Extension> rows, const Var& scores) = 0;
};

class BanSymbol final : public LogitRule {
 public:
  BanSymbol(Context& ctx, int32_t classes, int32_t symbol);
  Var apply(Context& ctx, std::span<const Extension> rows, const Var& scores) override;

 private:
  Var mask_;
};

// Lets a scorer, such as a language model, have its say on every symbol before any is pruned.
class AddScorer final : public LogitRule {
 public:
  // The scorer must outlive it, and must be advanced before each step.
  AddScorer(Scorer& scorer, int32_t classes, double weight);
  Var apply(Context& ctx, std::span<const Extension> rows, const Var& scores) override;

 private:
  Scorer& scorer_;
  std::vector<int32_t> symbols_;
  double weight_;
};

}  // namespace ds
