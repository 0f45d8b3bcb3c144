#include "engine/decode/ctc_prefix_scorer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/decode/log_add.h"

namespace ds {
namespace {

// The exponential of anything lower is not a normal double.
constexpr double kLowestExponent = -700;

}  // namespace

CtcPrefixScorer::CtcPrefixScorer(const Layout& layout, std::span<const float> log_probs, const CtcSymbols& symbols)
    : symbols_(symbols), utterances_(layout.count()) {
  const int64_t classes = symbols.classes;
  for (int32_t i = 0; i < layout.count(); ++i) {
    Utterance& u = utterances_[i];
    u.frames = layout.length(i);
    u.log_probs = log_probs.subspan(layout.offset(i) * classes, u.frames * classes);
    float lowest = 0;
    for (const float log_prob : u.log_probs) lowest = std::min(lowest, log_prob);
    u.negligible = std::max(lowest - kUnnoticed, kLowestExponent);
    u.columns.resize(classes);
  }
}

void CtcPrefixScorer::advance(std::span<const Extension> rows) {
  std::vector<Prefix> next;
  next.reserve(rows.size());
  for (const Extension& row : rows) {
    if (steps_ == 0) {
      next.push_back(empty_prefix(row.parent));
    } else if (passes_over(row.symbol)) {
      next.push_back(rows_[row.parent]);
    } else {
      next.push_back(extended(rows_[row.parent], row.symbol));
    }
  }
  rows_ = std::move(next);
  ++steps_;
}

void CtcPrefixScorer::score(int32_t row, std::span<const int32_t> symbols, std::span<double> log_probs) {
  const Prefix& prefix = rows_[row];
  for (size_t i = 0; i < symbols.size(); ++i) {
    const double change = passes_over(symbols[i]) ? 0 : log_prob_with(prefix, symbols[i]) - prefix.log_prob;
    log_probs[i] = std::isfinite(change) ? change : kImpossible;
  }
}

auto CtcPrefixScorer::window_of(const std::vector<double>& forward, double negligible) -> Window {
  // No label can follow the last frame.
  const auto begin = forward.begin(), end = forward.end() - 1;
  Window window;
  for (auto t = begin; t != end; ++t) window.peak = std::max(window.peak, *t);
  const auto counts = [&](double log_prob) { return log_prob - window.peak > negligible; };
  const auto first = std::find_if(begin, end, counts);
  auto last = end;
  while (last != first && !counts(last[-1])) --last;
  window.first = static_cast<int32_t>(first - begin);
  window.weights.resize(last - first);
  std::transform(first, last, window.weights.begin(),
                 [&](double log_prob) { return counts(log_prob) ? std::exp(log_prob - window.peak) : 0; });
  return window;
}

auto CtcPrefixScorer::empty_prefix(int32_t utterance) const -> Prefix {
  const Utterance& u = utterances_[utterance];
  Prefix prefix{.utterance = utterance, .blank = std::vector<double>(u.frames + 1)};
  for (int64_t t = 0; t < u.frames; ++t)
    prefix.blank[t + 1] = prefix.blank[t] + u.log_probs[t * symbols_.classes + symbols_.blank];
  prefix.any = prefix.blank;
  prefix.window = window_of(prefix.any, u.negligible);
  return prefix;
}

auto CtcPrefixScorer::extended(const Prefix& parent, int32_t label) -> Prefix {
  const Utterance& u = utterances_[parent.utterance];
  Prefix prefix{.utterance = parent.utterance,
                .length = parent.length + 1,
                .last = label,
                .log_prob = log_prob_with(parent, label),
                .any = std::vector(u.frames + 1, kImpossible),
                .blank = std::vector(u.frames + 1, kImpossible)};
  // Equal labels need a blank between them.
  const std::vector<double>& before = label == parent.last ? parent.blank : parent.any;
  double in_label = kImpossible;
  for (int64_t t = parent.length; t < u.frames; ++t) {
    const float* frame = &u.log_probs[t * symbols_.classes];
    in_label = log_add(in_label, before[t]) + frame[label];
    prefix.blank[t + 1] = prefix.any[t] + frame[symbols_.blank];
    prefix.any[t + 1] = log_add(in_label, prefix.blank[t + 1]);
  }
  prefix.window = window_of(prefix.any, u.negligible);
  return prefix;
}

double CtcPrefixScorer::log_prob_with(const Prefix& prefix, int32_t symbol) {
  if (symbol == symbols_.end) return prefix.any.back();
  if (symbol == symbols_.blank || symbol == symbols_.start) return kImpossible;
  Utterance& u = utterances_[prefix.utterance];
  const std::vector<double>& probs = column(u, symbol);
  const auto sum_over = [&probs](const Window& w) {
    return w.peak + std::log(std::inner_product(w.weights.begin(), w.weights.end(), probs.begin() + w.first, 0.0));
  };
  return symbol == prefix.last ? sum_over(window_of(prefix.blank, u.negligible)) : sum_over(prefix.window);
}

const std::vector<double>& CtcPrefixScorer::column(Utterance& utterance, int32_t label) const {
  std::vector<double>& probs = utterance.columns[label];
  if (probs.empty()) {
    probs.resize(utterance.frames);
    for (int64_t t = 0; t < utterance.frames; ++t)
      probs[t] = std::exp(double{utterance.log_probs[t * symbols_.classes + label]});
  }
  return probs;
}

}  // namespace ds
