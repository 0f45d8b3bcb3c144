#include "engine/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"

namespace ds::test::optimizer_test {
namespace {

constexpr RandomKey kKey(17);
constexpr int kSteps = 5;

double learning_rate(int step) { return 0.05 / step; }

// Their norm rises with the step, so that clipping starts part of the way through.
Floats gradient_at(int step, int64_t size) {
  const double reach = step / std::sqrt(size / 3.0);
  return random_array(kKey / step, {size}, -reach, reach).values;
}

Doubles reference_training(const OptimizerOptions& o, Doubles w) {
  Doubles m(w.size()), v(w.size());
  for (int step = 1; step <= kSteps; ++step) {
    const double lr = learning_rate(step);
    const Doubles gradient = widen(gradient_at(step, std::ssize(w)));
    const double clip = o.max_norm == 0 ? 1 : std::min(1.0, o.max_norm / (l2_norm(gradient) + 1e-6));
    for (size_t i = 0; i < w.size(); ++i) {
      double g = clip * gradient[i];
      if (o.kind == OptimizerKind::adamw) {
        w[i] *= 1 - lr * o.weight_decay;
      } else {
        g += o.weight_decay * w[i];
      }
      if (o.kind == OptimizerKind::sgd) {
        m[i] = o.momentum * m[i] + g;
        w[i] -= lr * (g + o.momentum * m[i]);
      } else if (o.kind == OptimizerKind::adadelta) {
        v[i] = o.rho * v[i] + (1 - o.rho) * g * g;
        const double delta = g * std::sqrt((m[i] + o.epsilon) / (v[i] + o.epsilon));
        m[i] = o.rho * m[i] + (1 - o.rho) * delta * delta;
        w[i] -= lr * delta;
      } else {
        m[i] = o.beta1 * m[i] + (1 - o.beta1) * g;
        v[i] = o.beta2 * v[i] + (1 - o.beta2) * g * g;
        w[i] -=
            lr * m[i] / (1 - std::pow(o.beta1, step)) / (std::sqrt(v[i] / (1 - std::pow(o.beta2, step))) + o.epsilon);
      }
    }
  }
  return w;
}

// A model of one vector, with its optimiser.
class OneVector {
 public:
  OneVector(Stream& stream, const OptimizerOptions& options, int64_t size)
      : stream_(stream), vector_(declared(store_, stream, size)), optimizer_(stream, store_, options) {}

  Floats weights() const { return vector_.var().value().to_host(stream_); }

  double set_gradient(const Floats& gradient) {
    vector_.var().gradient().sum().upload(stream_, gradient);
    const Doubles parts = optimizer_.squared_norm_parts().to_host<double>(stream_);
    return std::sqrt(std::accumulate(parts.begin(), parts.end(), 0.0));
  }

  Floats train() {
    for (int step = 1; step <= kSteps; ++step) {
      optimizer_.update(learning_rate(step), set_gradient(gradient_at(step, vector_.shape()[0])));
    }
    return weights();
  }

 private:
  static const Parameter& declared(ParameterStore& store, Stream& stream, int64_t size) {
    const Parameter& parameter = Scope(store).weight("w", {size}, Init::uniform_for(1));
    store.initialise(stream, kKey);
    return parameter;
  }

  Stream& stream_;
  ParameterStore store_;
  const Parameter& vector_;
  Optimizer optimizer_;
};

// The epsilon is large enough to matter, so that a wrong place for it shows.
std::vector<OptimizerOptions> all_settings() {
  std::vector<OptimizerOptions> settings;
  for (const OptimizerKind kind :
       {OptimizerKind::sgd, OptimizerKind::adam, OptimizerKind::adamw, OptimizerKind::adadelta}) {
    settings.push_back({.kind = kind, .max_norm = 0});
    settings.push_back({.kind = kind,
                        .momentum = 0.7,
                        .beta1 = 0.8,
                        .beta2 = 0.95,
                        .epsilon = 1e-2,
                        .rho = 0.8,
                        .weight_decay = 0.1,
                        .max_norm = 2.5});
  }
  return settings;
}

void expect_optimizers_match_their_definitions(Stream& stream, int64_t size) {
  for (const OptimizerOptions& options : all_settings()) {
    OneVector model(stream, options, size);
    const Doubles expected = reference_training(options, widen(model.weights()));
    EXPECT_TRUE(close(model.train(), expected, 3e-6))
        << "optimiser " << static_cast<int>(options.kind) << ", clipping at " << options.max_norm << ", size " << size;
  }
}

TEST_P(OnEachDevice, OptimizersMatchTheirDefinitions) {
  for (const int64_t size : {1, 67, 1031}) expect_optimizers_match_their_definitions(stream(), size);
}

TEST_P(OnEachDevice, LargeOptimizersMatchTheirDefinitions) {
  expect_optimizers_match_their_definitions(stream(), 600'011);
}

TEST_P(OnEachDevice, P5LargeOptimizersRepeat) {
  constexpr int64_t kSize = 300'007;
  for (const OptimizerOptions& options : all_settings()) {
    if (options.max_norm == 0) continue;
    OneVector first(stream(), options, kSize);
    const Floats weights = first.train();
    for (const int threads : {2, 3, 5}) {
      const auto other = kernels::open_stream(device(), {.threads = threads});
      OneVector second(*other, options, kSize);
      EXPECT_TRUE(same_bits(second.train(), weights)) << "with " << threads << " threads";
      EXPECT_EQ(second.set_gradient(weights), first.set_gradient(weights)) << "with " << threads << " threads";
    }
  }
}

TEST_P(OnEachDevice, GradientNormIsFiniteExactlyWhenTheGradientIs) {
  OneVector model(stream(), {}, 100);
  Floats gradient(100, 1e30F);
  EXPECT_NEAR(model.set_gradient(gradient), 1e31, 1e24);
  gradient[99] = -std::numeric_limits<float>::infinity();
  EXPECT_TRUE(std::isinf(model.set_gradient(gradient)));
  gradient[99] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_TRUE(std::isnan(model.set_gradient(gradient)));
}

}  // namespace
}  // namespace ds::test::optimizer_test
