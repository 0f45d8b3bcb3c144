// The op tests check these kernels against their definitions on the best instruction set. Here the others must agree.
#include <limits>

#include "kernels/log_softmax/log_softmax.h"
#include "kernels/rnn/cpu_cells.h"
#include "kernels/rnn/rnn.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace ds::kernels::cpu::vector_kernels_test {
namespace {

using VectorKernels = OnEachTarget;
DS_ON_EACH_TARGET(VectorKernels);

// The output, then every gradient.
std::vector<HostMatrix> run_rnn(const RnnShape& shape, const Layout& layout, int threads) {
  Random random(RandomKey(1));
  const int64_t width = shape.gates() * shape.hidden;
  const HostMatrix x(layout.total(), shape.inputs, random), dy(layout.total(), shape.hidden, random);
  std::vector<HostMatrix> parameters;
  for (int d = 0; d < 2; ++d) {
    for (const int64_t cols : {shape.inputs, shape.hidden, 1, 1}) parameters.emplace_back(width, cols, random, 0.1);
  }
  std::vector<HostMatrix> results = parameters;
  results.insert(results.begin(), {dy, x});
  std::array<RnnTensors<In>, 2> weights;
  std::array<RnnTensors<InOut>, 2> gradients;
  for (int d = 0; d < 2; ++d) {
    const HostMatrix* w = &parameters[4 * d];
    HostMatrix* g = &results[2 + 4 * d];
    weights[d] = {w[0].in(), w[1].in(), w[2].in(), w[3].in()};
    gradients[d] = {g[0].out(), g[1].out(), g[2].out(), g[3].out()};
  }
  CpuStream stream = stream_with(threads);
  Saved saved;
  run(stream, RnnForward{Precision::fp32, shape, layout, x.in(), weights, results[0].out(), &saved, nullptr});
  run(stream,
      RnnBackward{Precision::fp32, shape, layout, x.in(), weights, saved, dy.in(), results[1].out(), gradients});
  return results;
}

// With several threads the small layers are divided by sequence and the large one by unit.
TEST_P(VectorKernels, RecurrencesAgreeAcrossTargetsAndThreadCounts) {
  const Layout layout({3, 0, 5, 1, 5});
  for (const RnnShape shape : {RnnShape{RnnCell::gru, 5, 13, 2}, RnnShape{RnnCell::lstm, 3, 35, 1},
                               RnnShape{RnnCell::tanh, 1, 19, 2}, RnnShape{RnnCell::gru, 2, 261, 2}}) {
    use_target(0);
    const auto best = run_rnn(shape, layout, 1);
    use_target(GetParam());
    const auto one = run_rnn(shape, layout, 1), several = run_rnn(shape, layout, 6);
    for (size_t i = 0; i < best.size(); ++i) {
      EXPECT_TRUE(near(one[i].values, best[i].values, 1e-5F)) << shape.hidden << " units, result " << i;
      EXPECT_TRUE(same_bits(one[i].values, several[i].values)) << shape.hidden << " units, result " << i;
    }
  }
}

TEST_P(VectorKernels, ActivationsAreAccurateEverywhereAndKeepNaN) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> x = {std::nanf(""), 0, kInfinity, -kInfinity, 1e30F, -1e30F};
  for (int i = -3000; i < 700; ++i) x.push_back(static_cast<float>((i % 2 == 0 ? 1 : -1) * std::pow(1.007, i)));
  const int64_t size = std::ssize(x);
  std::vector<float> gates, zeros(4 * size), h(size), c(size), extra(size);
  for (int gate = 0; gate < 4; ++gate) gates.insert(gates.end(), x.begin(), x.end());
  cell_functions(RnnCell::lstm)
      .forward({size, {0, size}, gates.data(), zeros.data(), zeros.data(), h.data(), c.data(), extra.data()});
  const float* sigmoids = gates.data();
  const float* tanhs = gates.data() + 2 * size;
  EXPECT_TRUE(std::isnan(sigmoids[0]) && std::isnan(tanhs[0]));
  for (int64_t i = 1; i < size; ++i) {
    const double sigmoid = 1 / (1 + std::exp(-double{x[i]})), tanh = std::tanh(double{x[i]});
    ASSERT_NEAR(sigmoids[i], sigmoid, 3e-7 * sigmoid + 1e-37) << x[i];
    ASSERT_NEAR(tanhs[i], tanh, 3e-7 * std::abs(tanh)) << x[i];
  }
}

TEST_P(VectorKernels, LogSoftmaxMatchesItsDefinitionAtEveryWidth) {
  CpuStream stream = stream_with(1);
  Random random(RandomKey(2));
  for (int64_t width = 1; width <= 35; ++width) {
    const HostMatrix x(1, width, random, 5), dy(1, width, random);
    HostMatrix y = x, dx = x, expected_y = x, expected_dx = x;
    double sum = 0, dy_sum = 0;
    for (const double value : x.values) sum += std::exp(value);
    for (const double value : dy.values) dy_sum += value;
    for (int64_t i = 0; i < width; ++i) {
      expected_y.values[i] = static_cast<float>(std::log(std::exp(double{x.values[i]}) / sum));
      expected_dx.values[i] = static_cast<float>(dy.values[i] - std::exp(double{x.values[i]}) / sum * dy_sum);
    }
    run(stream, LogSoftmaxForward{x.in(), y.out()});
    run(stream, LogSoftmaxBackward{y.in(), dy.in(), dx.out()});
    EXPECT_TRUE(near(y.values, expected_y.values, 1e-6F)) << width;
    EXPECT_TRUE(near(dx.values, expected_dx.values, 2e-6F)) << width;
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::vector_kernels_test
