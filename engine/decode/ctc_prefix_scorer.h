#pragma once

#include <vector>

#include "engine/decode/scorer.h"
#include "kernels/base/layout.h"

namespace ds {

struct CtcSymbols {
  int32_t classes = 0;
  int32_t blank = 0;
  int32_t end = 0;  // may be `classes`, for a model that has none
  int32_t start = -1;
  // Whether a hypothesis may begin with a second start symbol, which then costs nothing and spells nothing.
  bool doubled_start = false;
};

// Scores a symbol by how it changes the probability that the CTC output begins with the hypothesis, and the end symbol
// by the probability that it is the hypothesis (Watanabe et al., 2017).
//
// Only a hypothesis that survives pays for the forward recursion, in log space. A candidate costs one dot product of
// plain probabilities, over the frames where its parent can have ended.
class CtcPrefixScorer final : public Scorer {
 public:
  // `log_probs` is [frames, classes], and must outlive the scorer.
  CtcPrefixScorer(const Layout& layout, std::span<const float> log_probs, const CtcSymbols& symbols);

  void advance(std::span<const Extension> rows) override;
  void score(int32_t row, std::span<const int32_t> symbols, std::span<double> log_probs) override;

 private:
  struct Utterance {
    int32_t frames = 0;
    std::span<const float> log_probs;
    // A path that is this far below the best one adds nothing to a sum, whichever label follows.
    double negligible = 0;
    // The probabilities of each class over time, made when first needed.
    std::vector<std::vector<double>> columns;
  };
  // exp(log-probability - peak) for the frames from `first` on; those outside are negligible.
  struct Window {
    double peak = kImpossible;
    int32_t first = 0;
    std::vector<double> weights;
  };
  struct Prefix {
    int32_t utterance = 0;
    int32_t length = 0, last = -1;  // of its labels
    double log_prob = 0;            // that the output begins with them
    // Element t: the log-probability that the first t frames spell them, by any path, or by one that ends in a blank.
    std::vector<double> any, blank;
    Window window;  // of `any`
  };

  static Window window_of(const std::vector<double>& forward, double negligible);
  Prefix empty_prefix(int32_t utterance) const;
  Prefix extended(const Prefix& parent, int32_t label);
  double log_prob_with(const Prefix& prefix, int32_t symbol);
  const std::vector<double>& column(Utterance& utterance, int32_t label) const;
  bool passes_over(int32_t symbol) const { return symbols_.doubled_start && steps_ == 1 && symbol == symbols_.start; }

  CtcSymbols symbols_;
  std::vector<Utterance> utterances_;
  std::vector<Prefix> rows_;
  int32_t steps_ = 0;
};

}  // namespace ds
