#include "engine/ops/rnn.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/support/device/op_harness.h"
#include "tests/support/errors.h"

namespace ds::test::rnn_test {
namespace {

using kernels::RnnShape;

constexpr RandomKey kKey(15);

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Doubles affine(const Doubles& weight, const double* x, const Doubles& bias) {
  const int64_t width = std::ssize(weight) / std::ssize(bias);
  Doubles y = bias;
  for (int64_t row = 0; row < std::ssize(y); ++row) y[row] += dot(&weight[row * width], x, width);
  return y;
}

// u is the input's contribution to the gates and v the state's.
void advance(RnnCell cell, const Doubles& u, const Doubles& v, Doubles& h, Doubles& c) {
  const size_t n = h.size();
  for (size_t j = 0; j < n; ++j) {
    const auto sum = [&](size_t gate) { return u[gate * n + j] + v[gate * n + j]; };
    switch (cell) {
      case RnnCell::tanh: h[j] = std::tanh(sum(0)); break;
      case RnnCell::gru: {
        const double z = sigmoid(sum(1));
        h[j] = (1 - z) * std::tanh(u[2 * n + j] + sigmoid(sum(0)) * v[2 * n + j]) + z * h[j];
        break;
      }
      case RnnCell::lstm:
        c[j] = sigmoid(sum(1)) * c[j] + sigmoid(sum(0)) * std::tanh(sum(2));
        h[j] = sigmoid(sum(3)) * std::tanh(c[j]);
        break;
    }
  }
}

Doubles reference_rnn(const RnnShape& shape, const ReferenceCall& a) {
  const bool final_only = shape.output == RnnOutput::final_state;
  const int64_t width = shape.output_width();
  Doubles y((final_only ? a.layout.count() : a.layout.total()) * width);
  for (int direction = 0; direction < shape.directions; ++direction) {
    const Doubles* p = &a.parameters[4 * direction];
    const int64_t column = shape.output == RnnOutput::side_by_side ? direction * shape.hidden : 0;
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      Doubles h(shape.hidden), c(shape.hidden);
      for (int32_t step = 0; step < a.layout.length(s); ++step) {
        const int64_t row = direction == 0 ? a.layout.offset(s) + step : a.layout.offset(s + 1) - 1 - step;
        advance(shape.cell, affine(p[0], &a.x[row * shape.inputs], p[2]), affine(p[1], h.data(), p[3]), h, c);
        for (int32_t j = 0; j < shape.hidden && !final_only; ++j) y[row * width + column + j] += h[j];
      }
      if (final_only) std::copy(c.begin(), c.end(), std::copy(h.begin(), h.end(), &y[s * width]));
    }
  }
  return y;
}

OpCase rnn_case(const Lengths& lengths, const RnnShape& shape, Storage storage = Storage::wide) {
  const int64_t rows = shape.gates() * shape.hidden;
  std::vector<Operand> parameters;
  for (int direction = 0; direction < shape.directions; ++direction) {
    const auto add = [&](std::string name, Shape tensor_shape, double reach) {
      if (direction == 1) name += "_reverse";
      parameters.push_back({name, random_array(kKey / name, std::move(tensor_shape), -reach, reach)});
    };
    add("weight_ih", {rows, shape.inputs}, 2 / std::sqrt(shape.inputs));
    add("weight_hh", {rows, shape.hidden}, 1.5 / std::sqrt(shape.hidden));
    add("bias_ih", {rows}, 0.5);
    add("bias_hh", {rows}, 0.5);
  }
  const auto run = [shape, storage](const OpCall& a) {
    std::vector<RnnDirection> directions;
    for (auto p = a.parameters.begin(); p != a.parameters.end(); p += 4) directions.push_back({p[0], p[1], p[2], p[3]});
    return rnn(a.ctx, a.x, shape.cell, directions, shape.output, storage);
  };
  return {.op = "rnn",
          .x = random_sequences(kKey, lengths, shape.inputs),
          .parameters = parameters,
          .run = run,
          .reference = [shape](const ReferenceCall& a) { return reference_rnn(shape, a); }};
}

OpCases rnn_cases(RnnCell cell) {
  OpCases cases;
  for (const int32_t directions : {2, 1}) {
    for (const Lengths& lengths : awkward_batches()) cases.push_back(rnn_case(lengths, {cell, 5, 7, directions}));
    cases.push_back(rnn_case({2, 3}, {cell, 1, 1, directions}));
    cases.push_back(rnn_case({4, 4}, {cell, 16, 16, directions}));
    cases.push_back(rnn_case(random_lengths(kKey, 15, 4), {cell, 3, 35, directions}));
  }
  return cases;
}

// On a GPU, a hidden size of 8 runs by steps and one of 7 by cuDNN.
OpCases output_cases(RnnCell cell, int32_t directions, RnnOutput output) {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(rnn_case(lengths, {cell, 5, 8, directions, output}));
  cases.push_back(rnn_case({2, 0, 3, 1}, {cell, 3, 7, directions, output}));
  return cases;
}

OpCases large_cases(RnnCell cell) {
  return {rnn_case({260, 1, 45}, {cell, 40, 256, 2}), rnn_case(random_lengths(kKey, 33, 30), {cell, 1312, 67, 1}),
          rnn_case({3, 6, 1, 4, 2, 6, 3, 5, 2}, {cell, 96, 800, 2})};
}

DS_OP_TESTS(Gru, rnn_cases(RnnCell::gru))
DS_OP_TESTS(Lstm, rnn_cases(RnnCell::lstm))
DS_OP_TESTS(TanhRnn, rnn_cases(RnnCell::tanh))
DS_OP_TESTS(GruSideBySide, output_cases(RnnCell::gru, 2, RnnOutput::side_by_side))
DS_OP_TESTS(LstmFinalState, output_cases(RnnCell::lstm, 1, RnnOutput::final_state))
DS_OP_TESTS(LargeGru, large_cases(RnnCell::gru))
DS_OP_TESTS(LargeLstm, large_cases(RnnCell::lstm))
DS_OP_TESTS(LargeTanhRnn, large_cases(RnnCell::tanh))

// Every cell, kind of output and storage.
OpCases method_cases() {
  const Lengths lengths = {3, 0, 5, 1};
  return {rnn_case(lengths, {RnnCell::gru, 16, 8, 2}, Storage::both),
          rnn_case(lengths, {RnnCell::lstm, 8, 16, 2, RnnOutput::side_by_side}, Storage::both),
          rnn_case(lengths, {RnnCell::tanh, 8, 8, 1}, Storage::narrow),
          rnn_case(lengths, {RnnCell::lstm, 8, 8, 1, RnnOutput::final_state}),
          rnn_case(lengths, {RnnCell::gru, 5, 12, 2}, Storage::narrow)};
}

TEST_P(OnEachGpu, P4P5RnnMatchesItsDefinitionByEitherMethod) {
  by_each_rnn_method(stream(), [&] {
    expect_matches_definition(stream(), method_cases());
    expect_ignores_batch_mates(stream(), method_cases());
    expect_repeats(stream(), method_cases());
  });
}

TEST_P(OnEachGpu, RnnMatchesItsDefinitionIn16BitsByEitherMethod) {
  OpCases cases = method_cases();
  cases.push_back(rnn_case(tile_edge_lengths(), {RnnCell::gru, 16, 8, 2}, Storage::narrow));
  by_each_rnn_method(stream(), [&] { expect_matches_definition_in_16_bits(stream(), cases); });
}

TEST_P(OnEachGpu, LargeRnnMatchesItsDefinitionIn16BitsByEitherMethod) {
  OpCases cases;
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh})
    cases.push_back(rnn_case(tile_edge_lengths(), {cell, 24, 40, 2, RnnOutput::side_by_side}, Storage::narrow));
  by_each_rnn_method(stream(), [&] { expect_matches_definition_in_16_bits(stream(), cases); });
}

TEST_P(OnEachGpu, RnnByStepsRefusesAHiddenSizeThatItCannotTake) {
  stream().use_rnn_method(kernels::RnnMethod::steps);
  for (const Lengths& lengths : {Lengths{2}, Lengths{}}) {
    EXPECT_THAT(error_of<UsageError>([&] {
                  run_training(stream(), rnn_case(lengths, {RnnCell::gru, 3, 7, 1}));
                }),
                Mentions("steps", "multiple of 4", "has 7", "cudnn"));
  }
}

void expect_continues(Stream& stream, int32_t hidden, Precision precision, double tolerance) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh}) {
    const OpCase c = rnn_case({9}, {cell, 3, hidden, 1});
    const auto weight = [&](size_t index) { return Var(c.parameters[index].array.on(stream)); };
    const RnnDirection weights = {weight(0), weight(1), weight(2), weight(3)};
    Context ctx(stream, Mode::inference, {}, precision);
    const Var x = c.x.on(stream);
    const Tensor state = Tensor::zeros(stream, {2, hidden});
    Floats joined;
    for (const int32_t frames : {1, 0, 3, 2, 1, 2}) {
      const Var piece(x.value().slice(std::ssize(joined) / hidden * 3, {frames, 3}), make_layout({frames}));
      const Floats y = continue_rnn(ctx, piece, cell, weights, state).value().to_host(stream);
      joined.insert(joined.end(), y.begin(), y.end());
    }
    EXPECT_TRUE(same_result(stream.device(), joined, rnn(ctx, x, cell, {weights}).value().to_host(stream), tolerance));
  }
}

// On a GPU, a hidden size of 8 runs by steps and one of 7 by cuDNN.
TEST_P(OnEachDevice, RnnContinuesFromItsCarriedState) {
  for (const int32_t hidden : {7, 8}) expect_continues(stream(), hidden, Precision::fp32, kRounding);
}

TEST_P(OnEachGpu, RnnContinuesFromItsCarriedStateIn16Bits) {
  by_each_rnn_method(stream(), [&] { expect_continues(stream(), 8, Precision::fp16, 0x1p-9); });
}

TEST_P(OnEachDevice, RnnGatesSaturateWithoutOverflow) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh}) {
    OpCase c = rnn_case({4, 2}, {cell, 1, 9, 2});
    c.x.frames.values = {300, -300, 1e6F, -1e6F, 1e30F, -1e30F};
    expect_matches_definition(stream(), {c});
  }
}

TEST_P(OnEachDevice, P4RnnKeepsNanInItsOwnSequence) {
  for (const RnnCell cell : {RnnCell::gru, RnnCell::lstm, RnnCell::tanh}) {
    const OpCase c = rnn_case({3, 5}, {cell, 2, 9, 2});
    Sequences spoiled = c.x;
    spoiled.frames.values[2] = std::numeric_limits<float>::quiet_NaN();
    const InferenceRunner infer(stream(), c, false);
    const std::vector<Floats> y = infer(spoiled);
    EXPECT_TRUE(std::all_of(y[0].begin(), y[0].end(), [](float value) { return std::isnan(value); }));
    EXPECT_TRUE(same_result(device(), y[1], infer(c.x)[1]));
  }
}

}  // namespace
}  // namespace ds::test::rnn_test
