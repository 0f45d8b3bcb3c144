#include "tests/support/device/op_harness.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/error.h"

namespace ds::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

// Above this many values, a case's reference is too slow to run once for each of many probes.
constexpr size_t kSmallCase = 8000;
constexpr size_t kElementProbes = 24;

ReferenceCall reference_call(const OpCase& c, Mode mode) {
  ReferenceCall call{mode, Layout(c.x.lengths), widen(c.x.frames.values), {}};
  for (const Operand& parameter : c.parameters) call.parameters.push_back(widen(parameter.array.values));
  return call;
}

// Compares the claimed gradients of dy . y with the reference's slope along chosen directions. Each direction is
// scaled so that the slope is about 1 at most. A random one sees a single wrong element among millions.
class GradientCheck {
 public:
  GradientCheck(const OpCase& c, const TrainingRun& run, const Doubles& y) : case_(c), run_(run), y_(y) {}

  AssertionResult along_element(size_t operand, size_t element) const {
    double largest = 1;
    for (const float value : run_.results[operand]) largest = std::max<double>(largest, std::abs(value));
    std::vector<Doubles> direction(case_.operand_count());
    direction[operand].resize(element + 1);
    direction[operand][element] = 1 / largest;
    return along(direction) << " at element " << element;
  }

  AssertionResult along_random_direction(const std::vector<size_t>& operands) const {
    std::vector<Doubles> direction(case_.operand_count());
    for (const size_t i : operands) {
      const double reach = 1 / std::max(1.0, l2_norm(widen(run_.results[i])));
      direction[i] = widen(random_array(RandomKey(i) / "direction", case_.operand(i).shape, -reach, reach).values);
    }
    return along(direction) << " along a random direction";
  }

 private:
  AssertionResult along(const std::vector<Doubles>& direction) const {
    constexpr double kStep = 1e-6;
    ReferenceCall moved = reference_call(case_, Mode::training);
    double claimed = 0;
    for (size_t i = 0; i < direction.size(); ++i) {
      Doubles& values = i == 0 ? moved.x : moved.parameters[i - 1];
      for (size_t k = 0; k < direction[i].size(); ++k) {
        values[k] += kStep * direction[i][k];
        claimed += run_.results[i][k] * direction[i][k];
      }
    }
    const Doubles y = case_.reference(moved);
    double slope = 0;
    for (size_t k = 0; k < y.size(); ++k) {
      if (!std::isinf(y_[k])) slope += run_.dy[k] * (y[k] - y_[k]) / kStep;
    }
    if (std::abs(claimed - slope) <= case_.tolerance) return AssertionSuccess();
    return AssertionFailure() << fmt::format("the gradient gives a slope of {:.7g} but finite differences {:.7g}",
                                             claimed, slope);
  }

  const OpCase& case_;
  const TrainingRun& run_;
  const Doubles& y_;
};

void expect_gradients_match_finite_differences(const OpCase& c, const TrainingRun& run, const Doubles& y) {
  const GradientCheck check(c, run, y);
  std::vector<size_t> trained;
  size_t size = 0;
  for (size_t i = 0; i < c.operand_count(); ++i) {
    if (c.trains(i)) trained.push_back(i);
    size += c.operand(i).values.size();
  }
  const AssertionResult together = check.along_random_direction(trained);
  EXPECT_TRUE(together) << "for all operands at once";
  if (together && size > kSmallCase) return;

  for (const size_t i : trained) {
    AssertionResult result = check.along_random_direction({i});
    const size_t count = run.results[i].size();
    const size_t probes = size > kSmallCase ? 0 : std::min(count, kElementProbes);
    for (size_t probe = 0; result && probe < probes; ++probe) {
      result = check.along_element(i, count - 1 - probe * count / probes);
    }
    EXPECT_TRUE(result) << "for " << c.operand_name(i);
  }
}

void expect_gradients_are_added(Stream& stream, const OpCase& c, const TrainingRun& from_zero) {
  // A first layer's input needs no gradient, and kernels have a path for that.
  const TrainingOptions options{.gradients_start_at = 0.5F, .wants_dx = c.parameters.empty()};
  const TrainingRun run = run_training(stream, c, options);
  for (size_t i = options.wants_dx ? 0 : 1; i < c.operand_count(); ++i) {
    if (!c.trains(i)) continue;
    Doubles expected = widen(from_zero.results[i]);
    for (double& value : expected) value += options.gradients_start_at;
    EXPECT_TRUE(close(run.results[i], expected, c.tolerance)) << "when adding to the gradient of " << c.operand_name(i);
  }
}

template <class Compare>
void expect_runs_agree(const OpCase& c, const TrainingRun& found, const TrainingRun& expected, const Compare& compare) {
  EXPECT_TRUE(compare(found.y, expected.y)) << "in the output";
  for (size_t i = 0; i < c.operand_count(); ++i) {
    EXPECT_TRUE(compare(found.results[i], expected.results[i])) << "in the result for " << c.operand_name(i);
  }
}

Floats joined(const std::vector<Floats>& parts) {
  Floats all;
  for (const Floats& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

void expect_refusal(Stream& local, Stream& foreign, const OpCase& c) {
  for (size_t stray = 0; stray < c.operand_count(); ++stray) {
    Context ctx(local, Mode::inference);
    OpCall call{ctx, c.x.on(stray == 0 ? foreign : local), {}, 0};
    for (size_t i = 1; i < c.operand_count(); ++i) {
      call.parameters.emplace_back(c.operand(i).on(stray == i ? foreign : local));
    }
    std::string message = "(nothing was thrown)";
    try {
      c.run(call);
    } catch (const Error& error) {
      message = error.what();
    }
    for (const std::string& part : {c.op, local.device().name(), foreign.device().name()}) {
      EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, message) << "for a foreign " << c.operand_name(stray);
    }
  }
}

// Leaves NaNs in the pool's free memory, for a kernel that reads what it never wrote.
void spoil_free_memory(Stream& stream) {
  constexpr int64_t kCount = 1 << 16;
  Tensor::from_host(stream, {kCount}, Floats(kCount, std::numeric_limits<float>::quiet_NaN()));
}

}  // namespace

void expect_matches_definition(Stream& stream, const OpCases& cases) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  for (const OpCase& c : cases) {
    SCOPED_TRACE(c.description());
    const TrainingRun run = run_training(stream, c);
    const Doubles y = c.reference(reference_call(c, Mode::training));
    ASSERT_TRUE(close(run.y, y, c.tolerance)) << "in the output in training";
    EXPECT_TRUE(close(joined(InferenceRunner(stream, c, false)(c.x)), c.reference(reference_call(c, Mode::inference)),
                      c.tolerance))
        << "in the output in inference";
    expect_gradients_match_finite_differences(c, run, y);
    expect_gradients_are_added(stream, c, run);
    if (stream.device().is_cuda()) {
      SCOPED_TRACE("against the CPU");
      expect_runs_agree(c, run, run_training(*cpu, c),
                        [&](const Floats& a, const Floats& b) { return close(a, widen(b), c.tolerance); });
    }
  }
}

void expect_refuses_foreign_tensors(Stream& stream, const OpCase& c) {
  const auto other = kernels::open_stream(Device::cpu(stream.device().is_cuda() ? 0 : 1), {});
  expect_refusal(stream, *other, c);
  expect_refusal(*other, stream, c);
}

void expect_ignores_batch_mates(Stream& stream, const OpCases& cases) {
  for (const OpCase& c : cases) {
    SCOPED_TRACE(c.description());
    const auto same = [&](const Floats& a, const Floats& b) { return same_result(stream.device(), a, b, c.tolerance); };
    const InferenceRunner plain(stream, c, false);
    const InferenceRunner caching(stream, c, true);
    const std::vector<Floats> in_batch = plain(c.x);
    const auto count = static_cast<int32_t>(in_batch.size());
    for (int32_t i = 0; i < count; i += 1 + count / 6) {
      EXPECT_TRUE(same(joined(plain(c.x.only(i), i)), in_batch[i])) << "for sequence " << i << " alone";
      EXPECT_TRUE(same(joined(caching(c.x.only(i), i)), in_batch[i])) << "for sequence " << i << " with a cache";
    }
    EXPECT_TRUE(same(joined(caching(c.x)), joined(in_batch))) << "with a cache that another batch filled";
  }
}

void expect_repeats(Stream& stream, const OpCases& cases) {
  for (const OpCase& c : cases) {
    SCOPED_TRACE(c.description());
    const TrainingRun first = run_training(stream, c);
    const Floats first_inference = joined(InferenceRunner(stream, c, false)(c.x));
    for (const int threads : stream.device().is_cuda() ? std::vector{1} : std::vector{1, 2, 3, 5}) {
      SCOPED_TRACE(fmt::format("with {} threads", threads));
      const auto other = kernels::open_stream(stream.device(), {.threads = threads});
      other->use_kernels_of(stream);
      spoil_free_memory(*other);
      expect_runs_agree(c, run_training(*other, c), first, same_bits);
      EXPECT_TRUE(same_bits(joined(InferenceRunner(*other, c, false)(c.x)), first_inference)) << "in inference";
    }
  }
}

void expect_matches_definition_in_16_bits(Stream& stream, const OpCases& cases) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  for (const Precision precision : {Precision::bf16, Precision::fp16}) {
    if (!has_precision(stream, precision)) continue;
    const DType type = weight_type(precision);
    for (OpCase c : cases) {
      SCOPED_TRACE(fmt::format("{} in {}", c.description(), name_of(precision)));
      c.x.frames = c.x.frames.rounded_to(type);
      for (Operand& parameter : c.parameters) parameter.array = parameter.array.rounded_to(type);
      const TrainingRun on_cpu = run_training(*cpu, c, {.dy_rounding = type});
      c.precision = precision;
      const double tolerance = c.exact ? 0 : type == DType::bf16 ? 0x1p-6 : 0x1p-9;  // four roundings
      const auto agrees = [&](const Floats& a, const Floats& b) { return close(a, widen(b), tolerance); };

      const TrainingRun run = run_training(stream, c, {.dy_rounding = type});
      ASSERT_TRUE(close(run.y, c.reference(reference_call(c, Mode::training)), tolerance)) << "in training";
      expect_runs_agree(c, run, on_cpu, agrees);
      const InferenceRunner infer(stream, c, true);
      const std::vector<Floats> in_batch = infer(c.x);
      EXPECT_TRUE(close(joined(in_batch), c.reference(reference_call(c, Mode::inference)), tolerance))
          << "in inference";
      if (precision == Precision::fp16 || in_batch.empty()) continue;  // the rest does not depend on the type

      const auto last = static_cast<int32_t>(in_batch.size()) - 1;
      EXPECT_TRUE(agrees(joined(infer(c.x.only(last), last)), in_batch[last])) << "for the last sequence alone";
      const auto reusing = kernels::open_stream(stream.device(), {});
      reusing->use_kernels_of(stream);
      spoil_free_memory(*reusing);
      expect_runs_agree(c, run_training(*reusing, c, {.dy_rounding = type}), run, same_bits);
    }
  }
}

}  // namespace ds::test
