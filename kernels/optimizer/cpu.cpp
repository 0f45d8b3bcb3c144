// Each update is one pass over its buffers, and memory bounds it.
#include <array>
#include <cmath>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/optimizer/optimizer.h"

namespace ds::kernels {

using namespace cpu;

void run(CpuStream& stream, const SumOfSquares& a) {
  const float* x = a.x.as<float>();
  stream.zero(a.parts.data, a.parts.size() * sizeof(double));
  sum_rows(stream, a.x.size(), 1, a.parts.as<double>(), 1, [x](Range part, double* sum) {
    constexpr int64_t kChains = 16;  // independent sums, which the compiler may put in vectors
    std::array<double, kChains> chains = {};
    int64_t i = part.begin;
    for (; i + kChains <= part.end; i += kChains) {
      for (int64_t c = 0; c < kChains; ++c) chains[c] += static_cast<double>(x[i + c]) * x[i + c];
    }
    for (; i < part.end; ++i) *sum += static_cast<double>(x[i]) * x[i];
    for (const double chain : chains) *sum += chain;
  });
}

void run(CpuStream& stream, const NesterovUpdate& a) {
  const float* gradients = a.gradients.as<float>();
  float* w = a.weights.as<float>();
  float* velocity = a.velocity.as<float>();
  stream.parallel_ranges(a.weights.size(), 1, [&](Range part) {
    const NesterovRule rule = a.rule;
    for (int64_t i = part.begin; i < part.end; ++i) {
      const float g = rule.clip * gradients[i] + rule.decay * w[i];
      velocity[i] = rule.momentum * velocity[i] + g;
      w[i] -= rule.lr * (g + rule.momentum * velocity[i]);
    }
  });
}

void run(CpuStream& stream, const AdamUpdate& a) {
  const float* gradients = a.gradients.as<float>();
  float* w = a.weights.as<float>();
  float* m = a.m.as<float>();
  float* v = a.v.as<float>();
  stream.parallel_ranges(a.weights.size(), 1, [&](Range part) {
    const AdamRule rule = a.rule;
    for (int64_t i = part.begin; i < part.end; ++i) {
      const float g = rule.clip * gradients[i] + rule.decay * w[i];
      m[i] = rule.beta1 * m[i] + (1 - rule.beta1) * g;
      v[i] = rule.beta2 * v[i] + (1 - rule.beta2) * g * g;
      w[i] = rule.shrink * w[i] - rule.step_size * m[i] / (std::sqrt(v[i]) * rule.v_correction + rule.epsilon);
    }
  });
}

void run(CpuStream& stream, const AdadeltaUpdate& a) {
  const float* gradients = a.gradients.as<float>();
  float* w = a.weights.as<float>();
  float* v = a.v.as<float>();
  float* u = a.u.as<float>();
  stream.parallel_ranges(a.weights.size(), 1, [&](Range part) {
    const AdadeltaRule rule = a.rule;
    for (int64_t i = part.begin; i < part.end; ++i) rule.apply(gradients[i], w[i], v[i], u[i]);
  });
}

}  // namespace ds::kernels
