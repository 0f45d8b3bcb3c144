// The row kernels between a Transformer's products, in every storage: activation, dropout, residual and LayerNorm.
#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/ops/elementwise.h"
#include "engine/ops/layer_norm.h"
#include "engine/ops/linear.h"
#include "engine/ops/rearrange.h"
#include "tests/support/device/op_harness.h"

namespace ds::test::residual_branch_test {
namespace {

constexpr RandomKey kKey(64);
constexpr float kRate = 0.25F;

Doubles dropped(Doubles values, const ReferenceCall& a, std::string_view name) {
  const int64_t width = a.layout.total() == 0 ? 0 : std::ssize(values) / a.layout.total();
  for (int32_t s = 0; s < a.layout.count() && a.mode == Mode::training; ++s) {
    for (int64_t i = 0; i < a.layout.length(s) * width; ++i) {
      const bool kept = kernels::dropout_keeps((sequence_key(s) / name).bits(), i, kernels::dropout_threshold(kRate));
      values[a.layout.offset(s) * width + i] *= kept ? 1 / (1.0 - kRate) : 0;
    }
  }
  return values;
}

Doubles product(const Doubles& x, const Doubles& weight, const Doubles& bias) {
  const int64_t inputs = std::ssize(weight) / std::ssize(bias);
  Doubles y;
  for (int64_t first = 0; first < std::ssize(x); first += inputs) {
    for (int64_t o = 0; o < std::ssize(bias); ++o) y.push_back(dot(&x[first], &weight[o * inputs], inputs) + bias[o]);
  }
  return y;
}

Doubles normalised(Doubles x, const Doubles& weight, const Doubles& bias) {
  const int64_t width = std::ssize(weight);
  for (int64_t first = 0; first < std::ssize(x); first += width) {
    const std::span row = std::span(x).subspan(first, width);
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / width;
    for (double& value : row) value -= mean;
    const double deviation = std::sqrt(dot(row.data(), row.data(), width) / width + 1e-5);
    for (int64_t k = 0; k < width; ++k) row[k] = row[k] / deviation * weight[k] + bias[k];
  }
  return x;
}

Doubles plus(Doubles x, double scale, const Doubles& term) {
  for (size_t i = 0; i < x.size(); ++i) x[i] += scale * term[i];
  return x;
}

double activated(Activation activation, double u) {
  if (activation == Activation::leaky_relu) return std::max(u, u / 100);
  if (activation == Activation::gelu) return u * std::erfc(-u / std::numbers::sqrt2) / 2;
  return u / (1 + std::exp(-u));
}

enum class Norm {
  after,   // norm(x + branch(x))
  passed,  // s + norm(s) for s = x + branch(norm(x)), as where the stream passes by the next branch's norm
  unread,  // that s alone
};

OpCase branch_case(const Lengths& lengths, int64_t width, Norm form, Activation activation) {
  constexpr int64_t kHidden = 8;
  const double reach = 1 / std::sqrt(width);
  const auto run = [=](const OpCall& a) {
    const std::vector<Var>& p = a.parameters;
    a.ctx.require_local("linear", a.x, p[4], p[5]);
    const Var input = form == Norm::after ? a.x : layer_norm(a.ctx, a.x, p[4], p[5], Storage::narrow);
    const Var hidden = linear(a.ctx, input, p[0], p[1],
                              {.activation = activation, .dropout = {kRate, "hidden"}, .storage = Storage::narrow});
    Var sum;
    Var y = linear(a.ctx, hidden, p[2], p[3],
                   {.dropout = {kRate, "branch"},
                    .scale = 0.5F,
                    .residual = a.x,
                    .norm = {p[4], p[5], form == Norm::after ? nullptr : &sum},
                    .storage = Storage::both});
    return form == Norm::after ? y : form == Norm::passed ? add(a.ctx, sum, y) : sum;
  };
  const auto reference = [=](const ReferenceCall& a) {
    const std::vector<Doubles>& p = a.parameters;
    Doubles hidden = product(form == Norm::after ? a.x : normalised(a.x, p[4], p[5]), p[0], p[1]);
    for (double& u : hidden) u = activated(activation, u);
    const Doubles sum = plus(a.x, 0.5, dropped(product(dropped(hidden, a, "hidden"), p[2], p[3]), a, "branch"));
    const Doubles y = normalised(sum, p[4], p[5]);
    return form == Norm::after ? y : plus(sum, form == Norm::passed ? 1 : 0, y);
  };
  return {.op = "linear",
          .x = random_sequences(kKey, lengths, width, -1, 3),
          .parameters = {{"widen", random_array(kKey / 0, {kHidden, width}, -reach, reach)},
                         {"widen's bias", random_array(kKey / 1, {kHidden})},
                         {"narrow", random_array(kKey / 2, {width, kHidden})},
                         {"narrow's bias", random_array(kKey / 3, {width})},
                         {"norm", random_array(kKey / 4, {width})},
                         {"norm's bias", random_array(kKey / 5, {width})}},
          .run = run,
          .reference = reference,
          .x_storage = Storage::wide};
}

// A row of 264 takes two warps. Rows that are odd, or too wide for a block, go to the plain kernels.
OpCases branch_cases() {
  return {branch_case({11, 0, 7}, 16, Norm::passed, Activation::silu),
          branch_case({2, 1}, 264, Norm::after, Activation::gelu),
          branch_case({3, 2}, 13, Norm::passed, Activation::gelu), branch_case({2}, 8, Norm::unread, Activation::silu),
          branch_case({0}, 8, Norm::after, Activation::silu)};
}

DS_OP_TESTS(ResidualBranch, branch_cases())
DS_NARROW_OP_TESTS(ResidualBranch, branch_cases())
DS_NARROW_OP_TESTS(LongResidualBranch, (OpCases{branch_case(tile_edge_lengths(), 8, Norm::after, Activation::gelu),
                                                branch_case({2}, 4104, Norm::passed, Activation::silu)}))
DS_NARROW_OP_TESTS(LargeResidualBranch, (OpCases{branch_case({4100, 5000}, 768, Norm::after, Activation::gelu),
                                                 branch_case({700, 1}, 1280, Norm::passed, Activation::silu)}))

// Each sequence's frames backwards, with its first one twice.
OpCase take_rows_case(Storage of_x, Storage of_y) {
  constexpr int64_t kWidth = 16;
  const auto rows_of = [](const Layout& layout) {
    std::vector<int32_t> rows;
    for (int32_t s = 0; s < layout.count(); ++s) {
      for (int32_t t = layout.length(s) - 1; t >= 0; --t) rows.push_back(layout.offset(s) + std::max(t - 1, 0));
    }
    return rows;
  };
  const Lengths lengths = tile_edge_lengths();
  return {.op = "take_rows",
          .x = {lengths, small_integers(kKey, {Layout(lengths).total(), kWidth}, 50)},
          .run = [=](const OpCall& a) { return take_rows(a.ctx, a.x, rows_of(*a.x.layout()), a.x.layout(), of_y); },
          .reference =
              [=](const ReferenceCall& a) {
                Doubles y;
                for (const int64_t row : rows_of(a.layout))
                  y.insert(y.end(), &a.x[row * kWidth], &a.x[row * kWidth] + kWidth);
                return y;
              },
          .x_storage = of_x,
          .exact = true};
}

DS_NARROW_OP_TESTS(TakeRows, (OpCases{take_rows_case(Storage::narrow, Storage::both),
                                      take_rows_case(Storage::wide, Storage::narrow)}))

}  // namespace
}  // namespace ds::test::residual_branch_test
