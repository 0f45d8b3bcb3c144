// Ops that compute within a row: sums and activations, layer_norm, add_positions, lstm_cell and cross_entropy.
#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/ops/cross_entropy.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/epilogue.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/linear.h"
#include "engine/ops/lstm_cell.h"
#include "engine/ops/positions.h"
#include "engine/ops/rearrange.h"
#include "tests/support/device/op_harness.h"
#include "tests/support/errors.h"

namespace ds::test::pointwise_test {
namespace {

constexpr RandomKey kKey(21);
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// The awkward batches, then widths on both sides of a vector's and a warp's.
OpCases at_awkward_sizes(OpCase (*make)(const Lengths&, int64_t)) {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(make(lengths, 5));
  for (const int64_t width : {1, 16, 35}) cases.push_back(make({2, 1}, width));
  return cases;
}

// x is used three times, so its gradient is both adopted and added to.
OpCase activations_case(const Lengths& lengths, int64_t width) {
  const auto run = [](const OpCall& a) {
    const Var shifted = affine(a.ctx, a.x, -1.5F, 0.25F);
    const Var rectified = relu(a.ctx, shifted), squashed = tanh(a.ctx, a.x);
    return add(a.ctx, add(a.ctx, rectified, squashed), add(a.ctx, shifted, shifted));
  };
  const auto reference = [](const ReferenceCall& a) {
    Doubles y = a.x;
    for (double& x : y) x = std::max(0.25 - 1.5 * x, 0.0) + std::tanh(x) + 2 * (0.25 - 1.5 * x);
    return y;
  };
  return {.op = "affine", .x = random_sequences(kKey, lengths, width, -2, 2), .run = run, .reference = reference};
}

DS_OP_TESTS(SumsAndActivations, at_awkward_sizes(activations_case))

OpCase tanh_case(Storage storage) {
  const auto reference = [](const ReferenceCall& a) {
    Doubles y = a.x;
    for (double& x : y) x = std::tanh(x);
    return y;
  };
  return {.op = "tanh",
          .x = random_sequences(kKey, tile_edge_lengths(), 8, -2, 2),
          .run = [storage](const OpCall& a) { return tanh(a.ctx, a.x, storage); },
          .reference = reference};
}

DS_NARROW_OP_TESTS(Tanh, (OpCases{tanh_case(Storage::narrow), tanh_case(Storage::both)}))

TEST_P(OnEachDevice, ReluAndTanhKeepNan) {
  Context ctx(stream(), Mode::inference);
  const Var x(Array{{1, 3}, {kNan, -50, 50}}.on(stream()));
  EXPECT_TRUE(within(relu(ctx, x).value().to_host(stream()), {kNan, 0, 50}, 0));
  EXPECT_TRUE(within(tanh(ctx, x).value().to_host(stream()), {kNan, -1, 1}, 1e-7));
}

TEST_P(OnEachDevice, ALinearLayersEpilogueEqualsItsSeparateOps) {
  const Sequences x = random_sequences(kKey, {3, 0, 4}, 9);
  const auto results = [&](int64_t width, Epilogue steps, bool has_residual, bool fused) {
    Context ctx(stream(), Mode::training, {sequence_key(0), sequence_key(1), sequence_key(2)});
    const auto trained = [&](const char* name, const Shape& shape) {
      return Var(random_array(kKey / name, shape).on(stream()), nullptr, Gradient::lazy(shape));
    };
    const Var in = x.on(stream(), Gradient::lazy(x.frames.shape));
    const Var w = trained("weight", {width, 9, 1}), b = trained("bias", {width});
    if (has_residual) steps.residual = trained("residual", {7, width});
    Var y = linear(ctx, in, w, b, fused ? steps : Epilogue());
    if (!fused) {
      y = dropout(ctx, epilogue(ctx, y, {.activation = steps.activation}), steps.dropout.rate, "hidden");
      y = affine(ctx, y, steps.scale);
      if (has_residual) y = add(ctx, y, steps.residual);
    }
    ctx.backward(y, random_array(kKey / "dy", y.shape()).on(stream()));
    std::vector<Floats> all = {y.value().to_host(stream())};
    for (const Var& operand : {in, w, b, steps.residual}) {
      if (operand.defined()) all.push_back(operand.gradient().sum().to_host(stream()));
    }
    return all;
  };
  for (const Activation activation :
       {Activation::none, Activation::relu, Activation::gelu, Activation::silu, Activation::leaky_relu}) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool has_residual = variant / 2 == 1;
      const Epilogue steps{activation, {variant % 2 == 1 ? 0.3F : 0.0F, "hidden"}, variant == 0 ? 1 : 0.5F};
      const int64_t width = variant == 3 ? 531 : 37;
      const auto fused = results(width, steps, has_residual, true), apart = results(width, steps, has_residual, false);
      for (size_t i = 0; i < fused.size(); ++i) {
        EXPECT_TRUE(same_result(device(), fused[i], apart[i]))
            << "result " << i << " of activation " << static_cast<int>(activation) << ", variant " << variant;
      }
    }
  }
}

// With a residual, each row holds x and then the residual.
template <bool kResidual>
OpCase layer_norm_case(const Lengths& lengths, int64_t width) {
  const auto run = [=](const OpCall& a) {
    if (!kResidual) return layer_norm(a.ctx, a.x, a.parameters[0], a.parameters[1]);
    a.ctx.require_local("epilogue", a.x);
    const Epilogue steps{.residual = slice_columns(a.ctx, a.x, width, width),
                         .norm = {a.parameters[0], a.parameters[1]}};
    return epilogue(a.ctx, slice_columns(a.ctx, a.x, 0, width), steps);
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y, sum(width);
    for (int64_t row = 0; row < a.layout.total(); ++row) {
      const double* x = &a.x[row * width * (kResidual ? 2 : 1)];
      double mean = 0, variance = 0;
      for (int64_t k = 0; k < width; ++k) sum[k] = x[k] + (kResidual ? x[width + k] : 0);
      for (const double value : sum) mean += value / width;
      for (const double value : sum) variance += (value - mean) * (value - mean) / width;
      for (int64_t k = 0; k < width; ++k) {
        y.push_back((sum[k] - mean) / std::sqrt(variance + 1e-5) * a.parameters[0][k] + a.parameters[1][k]);
      }
    }
    return y;
  };
  return {.op = kResidual ? "epilogue" : "layer_norm",
          .x = random_sequences(kKey, lengths, width * (kResidual ? 2 : 1), 1, 5),
          .parameters = {{"weight", random_array(kKey / "weight", {width})},
                         {"bias", random_array(kKey / "bias", {width})}},
          .run = run,
          .reference = reference};
}

DS_OP_TESTS(LayerNorm, at_awkward_sizes(layer_norm_case<false>))
DS_OP_TESTS(LargeLayerNormWithResidual,
            (OpCases{layer_norm_case<true>({2, 3}, 19), layer_norm_case<true>({201, 70}, 257)}))

OpCase positions_case(const Lengths& lengths, int64_t pairs) {
  const int32_t first = pairs == 16 ? 100'000 : 0;
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (const int32_t length : a.layout.lengths()) {
      for (int64_t t = first; t < first + length; ++t) {
        for (int64_t k = 0; k < 2 * pairs; ++k) {
          const double angle = t * std::exp(-std::log(1e4) * (k - k % 2) / (2 * pairs));
          y.push_back(1.5 * a.x[y.size()] + (k % 2 == 0 ? std::sin(angle) : std::cos(angle)));
        }
      }
    }
    return y;
  };
  return {.op = "add_positions",
          .x = random_sequences(kKey, lengths, 2 * pairs),
          .run = [=](const OpCall& a) { return add_positions(a.ctx, a.x, 1.5F, first); },
          .reference = reference};
}

DS_OP_TESTS(AddPositions, at_awkward_sizes(positions_case))

// Each row holds the gates and then the cell state.
OpCase lstm_cell_case(const Lengths& lengths, int64_t hidden) {
  const auto run = [=](const OpCall& a) {
    return lstm_cell(a.ctx, slice_columns(a.ctx, a.x, 0, 4 * hidden), slice_columns(a.ctx, a.x, 4 * hidden, hidden));
  };
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y(2 * hidden * a.layout.total());
    for (int64_t row = 0; row < a.layout.total(); ++row) {
      for (int64_t k = 0; k < hidden; ++k) {
        const auto part = [&](int index) { return a.x[(5 * row + index) * hidden + k]; };
        const auto gate = [&](int index) { return 1 / (1 + std::exp(-part(index))); };
        const double cell = gate(1) * part(4) + gate(0) * std::tanh(part(2));
        y[2 * row * hidden + k] = gate(3) * std::tanh(cell);
        y[(2 * row + 1) * hidden + k] = cell;
      }
    }
    return y;
  };
  return {.op = "slice_columns",
          .x = random_sequences(kKey, lengths, 5 * hidden, -3, 3),
          .run = run,
          .reference = reference};
}

DS_OP_TESTS(LstmCell, at_awkward_sizes(lstm_cell_case))

Labels labels_for(const Layout& layout, int32_t first_sequence, int64_t classes) {
  Labels labels;
  for (int32_t s = 0; s < layout.count(); ++s) {
    Random random(kKey / "labels" / (first_sequence + s));
    for (int32_t t = 0; t < layout.length(s); ++t) labels.push_back(static_cast<int32_t>(random.below(classes)));
  }
  return labels;
}

// An odd number of classes gets smoothed targets, whose weights do not sum to 1.
OpCase cross_entropy_case(const Lengths& lengths, int64_t classes) {
  const Floats spread = classes % 2 == 0 ? Floats() : random_array(kKey / "spread", {classes}, 0, 0.3 / classes).values;
  const float gold = spread.empty() ? 1 : 0.7F;
  const auto run = [=](const OpCall& a) {
    return cross_entropy(a.ctx, a.x, labels_for(*a.x.layout(), a.first_sequence, classes), {gold, spread});
  };
  const auto reference = [=](const ReferenceCall& a) {
    const Labels labels = labels_for(a.layout, 0, classes);
    const Doubles scores = log_softmax_of_rows(a.x, classes);
    Doubles y(a.layout.count());
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      for (int64_t row = a.layout.offset(s); row < a.layout.offset(s + 1); ++row) {
        y[s] -= gold * scores[row * classes + labels[row]];
        for (size_t k = 0; k < spread.size(); ++k) y[s] -= spread[k] * scores[row * classes + k];
      }
    }
    return y;
  };
  return {
      .op = "cross_entropy", .x = random_sequences(kKey, lengths, classes, -6, 6), .run = run, .reference = reference};
}

DS_OP_TESTS(CrossEntropy, at_awkward_sizes(cross_entropy_case))
DS_OP_TESTS(LargeCrossEntropy, (OpCases{cross_entropy_case({9, 4}, 5003), cross_entropy_case({70, 41}, 30)}))

TEST_P(OnEachDevice, AHitIsTheFirstOfTheLargestLogits) {
  Context ctx(stream(), Mode::inference);
  const Sequences x{{2, 0, 1, 1, 1}, {{5, 3}, {1, 5, 2, 7, 7, 0, 7, 7, 0, 1, 2, 3, 9, kNan, 0}}};
  EXPECT_TRUE(within(count_hits(ctx, x.on(stream()), Labels{1, 0, 1, 0, 0}).to_host(stream()), {2, 0, 0, 0, 0}, 0));
}

TEST_P(OnEachDevice, PointwiseOpsRefuseWrongArguments) {
  Context ctx(stream(), Mode::inference);
  const auto of = [&](Shape shape) { return Var(Tensor::zeros(stream(), std::move(shape))); };
  const Var x(Tensor::zeros(stream(), {2, 3}), make_layout({2}));
  EXPECT_THAT(error_of([&] { add(ctx, x, of({3, 2})); }), Mentions("add:", "[3, 2]"));
  EXPECT_THAT(error_of([&] {
                epilogue(ctx, x, {.residual = of({2, 4}), .norm = {of({3}), of({3})}});
              }),
              Mentions("epilogue:", "residual"));
  EXPECT_THAT(error_of([&] { add_positions(ctx, x); }), Mentions("add_positions:", "even"));
  EXPECT_THAT(error_of([&] { lstm_cell(ctx, x, x); }), Mentions("lstm_cell:", "[2, 12]"));
  EXPECT_THAT(error_of([&] { cross_entropy(ctx, x, Labels{0}); }), Mentions("cross_entropy:", "1 labels"));
  EXPECT_THAT(error_of([&] {
                cross_entropy(ctx, x, Labels{0, 1}, {1, Floats(2)});
              }),
              Mentions("cross_entropy:", "2 weights"));
  EXPECT_THAT(error_of([&] { count_hits(ctx, x, Labels{0, 3}); }), Mentions("count_hits:", "label 3"));
}

}  // namespace
}  // namespace ds::test::pointwise_test
