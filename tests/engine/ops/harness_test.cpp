// The harness must catch what it claims to. These tests give it a scaling op, y = w x, with one planted fault each.
#include <gtest/gtest-spi.h>

#include "tests/support/device/op_harness.h"

namespace ds::test::harness_test {
namespace {

enum class Fault { none, output, one_dx, sets_dw, sees_batch, drifts, takes_foreign };

Var faulty_scale(const OpCall& a, Fault fault) {
  static int calls = 0;
  Stream& stream = a.ctx.stream();
  const Var& weight = a.parameters[0];
  if (fault == Fault::takes_foreign && weight.value().device() != stream.device()) return a.x;
  a.ctx.require_local("scale", a.x, weight);
  const Floats x = a.x.value().to_host(stream);
  const float w = weight.value().to_host(stream)[0];
  Floats y = x;
  for (float& value : y) value *= w;
  if (fault == Fault::output) y.back() += 1e-3F;
  if (fault == Fault::sees_batch) y.back() += 1e-6F * static_cast<float>(a.x.rows() % 7);
  if (fault == Fault::drifts) y.back() += 1e-6F * static_cast<float>(++calls % 7);

  const auto backward = [=, sink = a.x.gradient()](Context& c, const Tensor& dy) {
    Floats dx = dy.to_host(c.stream());
    const Tensor dw = weight.gradient().accumulator(c.stream());
    Floats sum = fault == Fault::sets_dw ? Floats{0} : dw.to_host(c.stream());
    sum[0] += static_cast<float>(dot(widen(dx).data(), widen(x).data(), std::ssize(x)));
    dw.upload(c.stream(), sum);
    for (float& value : dx) value *= w;
    if (fault == Fault::one_dx) dx[dx.size() / 3] += 1;
    sink.add(c.stream(), Tensor::from_host(c.stream(), dy.shape(), dx));
  };
  return a.ctx.record(Tensor::from_host(stream, a.x.shape(), y), a.x.layout(), {a.x, weight}, backward);
}

// Everything that the harness says of the op, on 100,000 values.
std::string complaints_about(Fault fault) {
  const auto reference = [](const ReferenceCall& a) {
    Doubles y = a.x;
    for (double& value : y) value *= a.parameters[0][0];
    return y;
  };
  const OpCase c{.op = "scale",
                 .x = random_sequences(RandomKey(1), {60, 40}, 1000),
                 .parameters = {{"w", {{1}, {0.75F}}}},
                 .run = [fault](const OpCall& a) { return faulty_scale(a, fault); },
                 .reference = reference};
  const auto stream = kernels::open_stream(Device::cpu(), {});
  ::testing::TestPartResultArray failures;
  {
    const ::testing::ScopedFakeTestPartResultReporter reporter(&failures);
    expect_matches_definition(*stream, {c});
    expect_refuses_foreign_tensors(*stream, c);
    expect_ignores_batch_mates(*stream, {c});
    expect_repeats(*stream, {c});
  }
  std::string text;
  for (int i = 0; i < failures.size(); ++i) text += failures.GetTestPartResult(i).message();
  return text;
}

TEST(OpHarness, PassesACorrectOpAndNamesEachPlantedFault) {
  EXPECT_EQ(complaints_about(Fault::none), "");
  for (const auto& [fault, complaint] : {std::pair{Fault::output, "in the output in training"},
                                         {Fault::one_dx, "finite differences"},
                                         {Fault::sets_dw, "when adding to the gradient of w"},
                                         {Fault::sees_batch, "for sequence 1 alone"},
                                         {Fault::drifts, "with 3 threads"},
                                         {Fault::takes_foreign, "for a foreign w"}}) {
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, complaint, complaints_about(fault));
  }
}

}  // namespace
}  // namespace ds::test::harness_test
