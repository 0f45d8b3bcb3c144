#include "engine/model/op_comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "common/error.h"
#include "kernels/elementwise/elementwise.h"

namespace ds {
namespace {

// Tells one case of an op from another.
class CaseDescription final : public StandIns {
 public:
  Var like(const Var& real) override {
    stand_in(*this, real.defined());
    if (!real.defined()) return {};
    shapes.push_back(to_string(real.shape()));
    identity += shapes.back();
    stand_in(*this, real.storage());
    stand_in(*this, real.gradient().wanted());
    return {};
  }
  Var* place_for_result() override {
    identity += '+';
    return nullptr;
  }
  void note(std::span<const std::byte> setting) override {
    identity.append(reinterpret_cast<const char*>(setting.data()), setting.size());
  }

  std::string identity;
  std::vector<std::string> shapes;
};

// Values are whole numbers from `low` to `high`, times a power of two. With 8 bits they are exact in every type.
struct ValueRange {
  int low, high, exponent;
};
constexpr ValueRange kActivationValues{-255, 255, -7};

// A matrix keeps its input's size. A vector is positive, since it may be a variance.
ValueRange values_for(const Var& real) {
  const size_t rank = real.shape().size();
  if (real.layout() || (rank == 2 && real.cache() == nullptr)) return kActivationValues;
  if (rank < 2) return {32, 160, -8};
  return {-255, 255, -7 - static_cast<int>(std::bit_width(static_cast<uint64_t>(real.cols()))) / 2};
}

Tensor converted(Stream& stream, const Tensor& x, DType type) {
  if (x.dtype() == type) return x;
  Tensor y = Tensor::empty(stream, x.shape(), type);
  kernels::launch(stream, kernels::Convert{.x = x, .y = y});
  return y;
}

// The host draws only a few values, and the device repeats them. Their number is prime, so that rows differ.
Tensor made_up_values(Stream& stream, RandomKey key, const Shape& shape, ValueRange range, DType type) {
  constexpr int64_t kPeriod = 4093;
  const Tensor all = Tensor::empty(stream, shape, type);
  std::vector<float> drawn(std::min(all.size(), kPeriod));
  Random random(key);
  for (float& value : drawn)
    value = std::ldexp(static_cast<float>(range.low + random.below(range.high - range.low + 1)), range.exponent);
  Tensor done = converted(stream, Tensor::from_host(stream, {std::ssize(drawn)}, drawn), type);
  for (int64_t filled = 0; filled < all.size(); done = all.slice(0, {filled})) {
    const int64_t count = std::min(done.size(), all.size() - filled);
    all.slice(filled, {count}).copy_from(stream, done.slice(0, {count}));
    filled += count;
  }
  return all.reshape(shape);
}

// For fast kernels each is stored as the real one is. For plain kernels it has the same values in f32.
class MadeUpOperands final : public StandIns {
 public:
  explicit MadeUpOperands(Stream& stream) : stream_(stream) {}

  Var like(const Var& real) override {
    if (!real.defined()) return {};
    const bool fast = stream_.has_fast_kernels();
    const DType type = fast ? real.value().dtype() : DType::f32;
    const Tensor value = made_up_values(stream_, next_key(), real.shape(), values_for(real), type);
    const Gradient& gradient = gradients.emplace_back(real.gradient().wanted() ? Gradient::lazy(real.shape(), type)
                                                                               : Gradient::discarded(real.shape()));
    Tensor copy;
    if (fast && real.narrow_copy().defined()) {
      copy = Tensor::zeros(stream_, real.narrow_copy().shape(), real.narrow_copy().dtype());
      kernels::launch(stream_, kernels::Convert{.x = value, .y = copy.slice(0, real.shape())});
    }
    return Var(value, real.layout(), gradient).with_narrow_copy(copy);
  }
  Var* place_for_result() override { return &second_result; }
  void note(std::span<const std::byte> /*setting*/) override {}

  Tensor gradient_for(const Var& result) {
    return made_up_values(stream_, next_key(), result.shape(), kActivationValues, result.value().dtype());
  }

  std::vector<Gradient> gradients;
  Var second_result;

 private:
  RandomKey next_key() { return RandomKey(made_++) / "stand-in"; }

  Stream& stream_;
  uint64_t made_ = 0;
};

struct Outcome {
  std::string name;
  Tensor values;
  bool is_gradient = false;
};

// Each is in f32.
std::vector<Outcome> outcomes_of(const Context& pass, const std::function<OpChecker::Call(StandIns&)>& bind) {
  Stream& stream = pass.stream();
  Context ctx(stream, pass.training() ? Mode::training : Mode::inference, pass.sequence_keys(), pass.precision());
  MadeUpOperands operands(stream);
  const Var y = bind(operands)(ctx);
  std::vector<Outcome> outcomes;
  const auto keep = [&](std::string name, const Tensor& result) {
    outcomes.push_back({std::move(name), ctx.empty(result.shape())});
    ctx.launch(kernels::Convert{.x = result, .y = outcomes.back().values});
  };
  keep("result", y.value());
  keep("result", y.factor());
  const Var& second = operands.second_result;
  if (second.defined()) keep("second result", second.value());
  if (!y.gradient().wanted()) return outcomes;

  if (second.defined()) second.gradient().add(stream, operands.gradient_for(second));
  ctx.backward(y, operands.gradient_for(y));
  for (size_t i = 0; i < operands.gradients.size(); ++i) {
    const Gradient& gradient = operands.gradients[i];
    if (!gradient.wanted()) continue;
    outcomes.push_back({fmt::format("gradient of operand {}", i + 1),
                        converted(stream, gradient.accumulator(stream), DType::f32), true});
  }
  return outcomes;
}

// Of some rows or columns.
struct SquaredNorms {
  std::vector<double> expected, error;

  explicit SquaredNorms(int64_t count) : expected(count), error(count) {}

  void add(int64_t line, double wanted, double found) {
    expected[line] += wanted * wanted;
    error[line] += (found - wanted) * (found - wanted);
  }

  // The first that is off by half of its own size and of the average one's, or -1. A fault at an edge leaves a large
  // tensor's norm almost right.
  int64_t first_wrong() const {
    const double average =
        std::accumulate(expected.begin(), expected.end(), 0.0) / static_cast<double>(expected.size());
    for (size_t i = 0; i < error.size(); ++i) {
      if (4 * error[i] > std::max(expected[i], average)) return static_cast<int64_t>(i);
    }
    return -1;
  }
};

// As a share of the plain result's L2 norm. Rounding to bf16 makes a few thousandths, and values in the wrong place
// make about 1. A gradient is allowed more, since rounding may move a value across the kink of a ReLU.
double allowed_difference(Precision precision, const Outcome& outcome) {
  if (precision == Precision::fp32) return 0.001;
  return outcome.is_gradient ? 0.06 : 0.02;
}

// These two return what is wrong, or "".
std::string compare_outcomes(const Context& ctx, const Outcome& fast, const Outcome& plain) {
  const std::vector<float> found = fast.values.to_host(ctx.stream()), expected = plain.values.to_host(ctx.stream());
  const int64_t row_count = plain.values.rows(), width = plain.values.cols();
  SquaredNorms whole(1), rows(row_count), columns(width);
  for (int64_t row = 0, i = 0; row < row_count; ++row) {
    for (int64_t column = 0; column < width; ++column, ++i) {
      rows.add(row, expected[i], found[i]);
      columns.add(column, expected[i], found[i]);
    }
    whole.expected[0] += rows.expected[row];
    whole.error[0] += rows.error[row];
  }
  const double size = std::sqrt(whole.expected[0]), error = std::sqrt(whole.error[0]);
  if (!std::isfinite(error)) return fmt::format("its {} is not finite", plain.name);
  if (error > allowed_difference(ctx.precision(), plain) * size)
    return fmt::format("its {} differs from the plain kernel's by {:.3g}%", plain.name, 100 * error / size);
  for (const auto& [line, wrong] : {std::pair("row", rows.first_wrong()), std::pair("column", columns.first_wrong())}) {
    if (wrong >= 0) return fmt::format("{} {} of its {} differs from the plain kernel's", line, wrong, plain.name);
  }
  return "";
}

std::string compare_kernels(const Context& ctx, const std::function<OpChecker::Call(StandIns&)>& bind) {
  Stream& stream = ctx.stream();
  const std::vector<Outcome> fast = outcomes_of(ctx, bind);
  stream.use_plain_kernels();
  const std::vector<Outcome> plain = outcomes_of(ctx, bind);
  for (size_t i = 0; i < plain.size(); ++i) {
    if (std::string fault = compare_outcomes(ctx, fast.at(i), plain[i]); !fault.empty()) return fault;
  }
  stream.use_fast_kernels();
  return "";
}

}  // namespace

void OpComparison::check(const Context& ctx, std::string_view op, const std::function<Call(StandIns&)>& bind) {
  ops_.emplace(op);
  if (!ctx.stream().has_fast_kernels()) return;
  CaseDescription description;
  stand_in(description, ctx.training());
  if (op == "rnn") stand_in(description, ctx.stream().rnn_method());
  bind(description);
  if (!cases_.insert(description.identity.append(op)).second) return;

  std::string fault;
  try {
    fault = compare_kernels(ctx, bind);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    fault = error.what();
  }
  if (!fault.empty()) fail("{} of {}: {}", op, fmt::join(description.shapes, ", "), fault);
}

}  // namespace ds
