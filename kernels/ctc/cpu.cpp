// The forward-backward algorithm, a task per sequence. A target's states are its labels with a blank around each.
// Scores are logarithms in f64, because they grow with the length while their differences must stay exact.
#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/ctc/ctc.h"

namespace ds::kernels {

using namespace cpu;

namespace {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// ln(e^a + e^b + e^c). What the smaller two add is below ln 3, and f32 is enough for that.
double log_sum(double a, double b, double c) {
  if (a < b) std::swap(a, b);
  if (a < c) std::swap(a, c);
  constexpr double kNegligible = -20;
  float rest = 0;
  if (b - a > kNegligible) rest += std::exp(static_cast<float>(b - a));
  if (c - a > kNegligible) rest += std::exp(static_cast<float>(c - a));
  return rest == 0 ? a : a + std::log1p(rest);
}

// One sequence's frames and target.
class Lattice {
 public:
  Lattice(const Layout& layout, const CtcTargets& targets, In log_probs, int32_t sequence)
      : log_probs_(matrix_of(log_probs).row_range(Range{0, layout.length(sequence)} + layout.offset(sequence))),
        labels_(targets.labels.subspan(targets.layout.offset(sequence), targets.layout.length(sequence))),
        blank_(targets.blank) {}

  int64_t frames() const { return log_probs_.rows; }
  int64_t states() const { return 2 * std::ssize(labels_) + 1; }

  // Returns ln P(target). alpha[t, s] scores the paths through frame t that end in state s; frame t is kept in row
  // t % alpha.rows, so two rows are enough when no gradient follows.
  double forward(Strided<double> alpha) const {
    if (frames() < fewest_frames()) return kImpossible;
    if (frames() == 0) return 0;
    double* now = nullptr;
    for (int64_t t = 0; t < frames(); ++t) {
      const double* before = std::exchange(now, alpha.row(t % alpha.rows));
      for (int64_t s = 0; s < states(); ++s) {
        const float emitted = log_probs_.row(t)[class_of(s)];
        if (std::isnan(emitted)) return emitted;
        if (t == 0) {
          now[s] = s < 2 ? emitted : kImpossible;
        } else {
          now[s] = emitted + log_sum(before[s], s > 0 ? before[s - 1] : kImpossible,
                                     can_skip_to(s) ? before[s - 2] : kImpossible);
        }
      }
    }
    return log_sum(now[states() - 1], states() > 1 ? now[states() - 2] : kImpossible, kImpossible);
  }

  // Adds scale * P(class at frame | target) into `gradient`. beta[s] scores the rest of a path that is in state s.
  void backward(Strided<const double> alpha, double log_likelihood, float scale, double* beta, Matrix gradient) const {
    for (int64_t s = 0; s < states(); ++s) beta[s] = s + 2 >= states() ? 0 : kImpossible;
    for (int64_t t = frames() - 1; t >= 0; --t) {
      for (int64_t s = 0; s < states(); ++s) {
        constexpr double kUnderflow = -87;
        const double share = alpha.row(t)[s] + beta[s] - log_likelihood;
        if (share > kUnderflow) gradient.row(t)[class_of(s)] += scale * std::exp(static_cast<float>(share));
        beta[s] += log_probs_.row(t)[class_of(s)];
      }
      for (int64_t s = 0; s + 1 < states(); ++s) {
        beta[s] = log_sum(beta[s], beta[s + 1], s + 2 < states() && can_skip_to(s + 2) ? beta[s + 2] : kImpossible);
      }
    }
  }

 private:
  int32_t class_of(int64_t state) const { return state % 2 == 0 ? blank_ : labels_[state / 2]; }
  // The blank between two labels is optional unless they are equal.
  bool can_skip_to(int64_t state) const { return state > 1 && class_of(state) != class_of(state - 2); }

  int64_t fewest_frames() const {
    int64_t count = std::ssize(labels_);
    for (size_t i = 1; i < labels_.size(); ++i) count += labels_[i] == labels_[i - 1] ? 1 : 0;
    return count;
  }

  ConstMatrix log_probs_;
  std::span<const int32_t> labels_;
  int32_t blank_;
};

struct CtcScores : SavedState {
  Buffer memory;
  std::vector<Strided<double>> alpha;
  std::vector<double> log_likelihood;
};

}  // namespace

void run(CpuStream& stream, const CtcForward& a) {
  auto scores = std::make_unique<CtcScores>();
  int64_t size = 0;
  for (int32_t sequence = 0; sequence < a.layout.count(); ++sequence) {
    const Lattice lattice(a.layout, a.targets, a.log_probs, sequence);
    scores->alpha.push_back({.rows = a.saved != nullptr ? lattice.frames() : 2, .cols = lattice.states()});
    size += scores->alpha.back().rows * lattice.states();
  }
  scores->memory = stream.allocate_array<double>(size);
  auto* next = scores->memory.as<double>();
  for (Strided<double>& alpha : scores->alpha) alpha.data = std::exchange(next, next + alpha.rows * alpha.cols);
  scores->log_likelihood.resize(a.layout.count());

  float* losses = a.losses.as<float>();
  stream.parallel_for(a.layout.count(), [&](int64_t task) {
    const int32_t sequence = a.layout.longest_first()[task];
    const double score = Lattice(a.layout, a.targets, a.log_probs, sequence).forward(scores->alpha[sequence]);
    scores->log_likelihood[sequence] = score;
    losses[sequence] = static_cast<float>(0 - score);
  });
  if (a.saved != nullptr) *a.saved = std::move(scores);
}

void run(CpuStream& stream, const CtcBackward& a) {
  const auto& scores = static_cast<const CtcScores&>(*a.saved);
  const int64_t most_states = 2 * int64_t{a.targets.layout.longest()} + 1;
  const Buffer betas = stream.allocate_array<double>(a.layout.count() * most_states);
  const float* dlosses = a.dlosses.as<float>();
  stream.parallel_for(a.layout.count(), [&](int64_t task) {
    const int32_t sequence = a.layout.longest_first()[task];
    const Lattice lattice(a.layout, a.targets, a.log_probs, sequence);
    const Matrix gradient = matrix_of(a.dlog_probs).row_range(Range{0, lattice.frames()} + a.layout.offset(sequence));
    const double score = scores.log_likelihood[sequence];
    std::fill_n(gradient.data, gradient.rows * gradient.cols, std::isnan(score) ? static_cast<float>(score) : 0.0F);
    if (!std::isfinite(score)) return;
    lattice.backward(scores.alpha[sequence], score, -dlosses[sequence], betas.as<double>() + task * most_states,
                     gradient);
  });
}

}  // namespace ds::kernels
