// The ops that are one weighted sum: linear and lookahead.
#include "engine/ops/linear.h"

#include <cmath>

#include "engine/ops/lookahead.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::linear_test {
namespace {

constexpr RandomKey kKey(12);

OpCase linear_case(const Lengths& lengths, int64_t inputs, int64_t outputs, bool has_bias) {
  const double reach = 2 / std::sqrt(inputs);
  std::vector<Operand> parameters{{"weight", random_array(kKey / "weight", {outputs, inputs}, -reach, reach)}};
  if (has_bias) parameters.push_back({"bias", random_array(kKey / "bias", {outputs})});
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y;
    for (int64_t row = 0; row < a.layout.total(); ++row) {
      for (int64_t o = 0; o < outputs; ++o) {
        y.push_back(dot(&a.x[row * inputs], &a.parameters[0][o * inputs], inputs) +
                    (has_bias ? a.parameters[1][o] : 0));
      }
    }
    return y;
  };
  return {
      .op = "linear",
      .x = random_sequences(kKey, lengths, inputs),
      .parameters = parameters,
      .run = [=](const OpCall& a) { return linear(a.ctx, a.x, a.parameters[0], has_bias ? a.parameters[1] : Var()); },
      .reference = reference};
}

OpCases linear_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(linear_case(lengths, 19, 7, true));
  cases.push_back(linear_case({2, 1}, 1, 1, true));
  cases.push_back(linear_case({5, 8}, 16, 64, false));
  Random random(kKey / "sizes");
  for (int i = 0; i < 12; ++i) {
    const int64_t inputs = 1 + random.below(70);
    const int64_t outputs = 1 + random.below(70);
    cases.push_back(linear_case(random_lengths(kKey / i, 3, 12), inputs, outputs, i % 2 == 0));
  }
  return cases;
}

DS_OP_TESTS(Linear, linear_cases())
DS_OP_TESTS(LargeLinear, (OpCases{linear_case({600, 1, 530}, 800, 29, false),
                                  linear_case(random_lengths(kKey, 33, 18), 1313, 531, true)}))

// Each input's gradient sums over the outputs, so those are few enough to keep it exact in 8 bits.
OpCase exact_linear_case(const Lengths& lengths, int64_t inputs, int64_t outputs, Storage of_x, Storage of_y) {
  OpCase c = linear_case(lengths, inputs, outputs, true);
  c.x.frames = small_integers(kKey, c.x.frames.shape, 2);
  for (Operand& parameter : c.parameters)
    parameter.array = small_integers(kKey / parameter.name, parameter.array.shape, 2);
  c.run = [=](const OpCall& a) { return linear(a.ctx, a.x, a.parameters[0], a.parameters[1], {.storage = of_y}); };
  c.x_storage = of_x;
  c.exact = true;
  return c;
}

// The last three need padding. cuBLASLt may have no kernel for the one of a single row.
DS_NARROW_OP_TESTS(Linear, (OpCases{exact_linear_case(tile_edge_lengths(), 24, 40, Storage::narrow, Storage::narrow),
                                    exact_linear_case({9, 4}, 16, 8, Storage::wide, Storage::both),
                                    exact_linear_case({1}, 8, 16, Storage::narrow, Storage::narrow),
                                    exact_linear_case({0}, 8, 16, Storage::narrow, Storage::narrow),
                                    exact_linear_case({65, 1}, 16, 29, Storage::narrow, Storage::wide),
                                    exact_linear_case({7}, 19, 16, Storage::narrow, Storage::narrow),
                                    exact_linear_case({3, 2}, 5, 3, Storage::narrow, Storage::narrow)}))

OpCase lookahead_case(const Lengths& lengths, int64_t width, int64_t context) {
  const auto reference = [=](const ReferenceCall& a) {
    Doubles y(a.x.size());
    for (int32_t s = 0; s < a.layout.count(); ++s) {
      const int64_t end = a.layout.offset(s + 1);
      for (int64_t t = a.layout.offset(s); t < end; ++t) {
        for (int64_t j = 0; j < width; ++j) {
          for (int64_t k = 0; k < context && t + k < end; ++k) {
            y[t * width + j] += a.parameters[0][j * context + k] * a.x[(t + k) * width + j];
          }
        }
      }
    }
    return y;
  };
  return {.op = "lookahead",
          .x = random_sequences(kKey, lengths, width),
          .parameters = {{"weight", random_array(kKey / "weight", {width, 1, context})}},
          .run = [](const OpCall& a) { return lookahead(a.ctx, a.x, a.parameters[0]); },
          .reference = reference};
}

OpCases lookahead_cases() {
  OpCases cases;
  for (const Lengths& lengths : awkward_batches()) cases.push_back(lookahead_case(lengths, 19, 4));
  cases.push_back(lookahead_case({4, 2}, 1, 1));
  cases.push_back(lookahead_case({6, 23}, 33, 20));
  return cases;
}

DS_OP_TESTS(Lookahead, lookahead_cases())
DS_OP_TESTS(LargeLookahead,
            (OpCases{lookahead_case({300, 7, 171}, 800, 20), lookahead_case(random_lengths(kKey, 33, 40), 257, 21)}))

}  // namespace
}  // namespace ds::test::linear_test
