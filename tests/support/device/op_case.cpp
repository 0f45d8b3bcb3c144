#include "tests/support/device/op_case.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "kernels/base/weight_cache.h"

namespace ds::test {
namespace {

// On the CPU a tensor lies at an odd address between two guards, which spoil a result if read and show it if written.
// On a GPU it has an allocation of its own, which the simulator and compute-sanitizer watch more closely than that.
class GuardedTensor {
 public:
  GuardedTensor(Stream& stream, const Array& array, float guard_value, DType dtype = DType::f32)
      : stream_(stream), guard_(stream.device().is_cuda() ? 0 : 67, guard_value) {
    Floats all = guard_;
    all.insert(all.end(), array.values.begin(), array.values.end());
    all.insert(all.end(), guard_.begin(), guard_.end());
    whole_ = Array{{std::ssize(all)}, all}.on(stream, dtype);
    tensor_ = whole_.slice(std::ssize(guard_), array.shape);
  }

  const Tensor& tensor() const { return tensor_; }

  Floats read() const {
    const Floats all = floats_of(stream_, whole_);
    EXPECT_TRUE(same_bits(std::span(all).first(guard_.size()), guard_)) << "written before the tensor";
    EXPECT_TRUE(same_bits(std::span(all).last(guard_.size()), guard_)) << "written after the tensor";
    return {all.begin() + std::ssize(guard_), all.end() - std::ssize(guard_)};
  }

 private:
  Stream& stream_;
  Floats guard_;
  Tensor whole_, tensor_;
};

constexpr float kInputGuard = std::numeric_limits<float>::quiet_NaN();
constexpr float kGradientGuard = 0.125F;  // a NaN would hide an addition

Context context_for(Stream& stream, Mode mode, Precision precision, const Sequences& x, int32_t first_sequence) {
  std::vector<RandomKey> keys;
  keys.reserve(x.lengths.size());
  for (int32_t i = 0; i < std::ssize(x.lengths); ++i) keys.push_back(sequence_key(first_sequence + i));
  return {stream, mode, std::move(keys), precision};
}

DType x_type(const Context& ctx, const OpCase& c) { return ctx.type_for(c.x_storage, c.x.frames.shape.back()); }

}  // namespace

std::string OpCase::description() const {
  std::string text = fmt::format("{} {}: lengths [{}]", op, note, fmt::join(x.lengths, ", "));
  for (size_t i = 0; i < operand_count(); ++i) {
    text += fmt::format(", {} {}", operand_name(i), to_string(operand(i).shape));
  }
  return text;
}

TrainingRun run_training(Stream& stream, const OpCase& c, const TrainingOptions& options) {
  Context ctx = context_for(stream, Mode::training, c.precision, c.x, 0);
  std::vector<GuardedTensor> values, gradients;
  std::vector<Var> vars;
  for (size_t i = 0; i < c.operand_count(); ++i) {
    const Array& array = c.operand(i);
    const DType dtype = i == 0 ? x_type(ctx, c) : DType::f32;
    values.emplace_back(stream, array, kInputGuard, dtype);
    gradients.emplace_back(stream, Array{array.shape, Floats(array.values.size(), options.gradients_start_at)},
                           kGradientGuard, dtype);
    const bool wanted = i == 0 ? options.wants_dx : c.trains(i);
    vars.emplace_back(values[i].tensor(), i == 0 ? make_layout(c.x.lengths) : nullptr,
                      wanted ? Gradient::into(gradients[i].tensor()) : Gradient());
  }

  const Var y = c.run({ctx, vars[0], {vars.begin() + 1, vars.end()}, 0});
  const Array dy = c.exact ? small_integers(RandomKey(1) / "dy", y.shape())
                           : random_array(RandomKey(1) / "dy", y.shape()).rounded_to(options.dy_rounding);
  TrainingRun run{.y = floats_of(stream, y.value()), .dy = dy.values};
  if (y.narrow_copy().defined()) {
    const Array rounded = Array{y.shape(), run.y}.rounded_to(y.narrow_copy().dtype());
    EXPECT_TRUE(same_bits(floats_of(stream, y.narrow_copy()), rounded.values)) << "in the narrow copy";
  }
  ctx.backward(y, GuardedTensor(stream, dy, kInputGuard, y.value().dtype()).tensor());

  for (size_t i = 0; i < c.operand_count(); ++i) {
    SCOPED_TRACE(c.operand_name(i));
    if (c.trains(i)) {
      EXPECT_TRUE(same_bits(values[i].read(), c.operand(i).values)) << "an input was changed";
    }
    run.results.push_back(c.trains(i) ? gradients[i].read() : values[i].read());
  }
  return run;
}

InferenceRunner::InferenceRunner(Stream& stream, const OpCase& c, bool caches_weights) : stream_(stream), case_(c) {
  for (const Operand& parameter : c.parameters) {
    caches_.push_back(caches_weights ? std::make_unique<kernels::WeightCache>() : nullptr);
    parameters_.emplace_back(GuardedTensor(stream, parameter.array, kInputGuard).tensor(), nullptr, Gradient(),
                             caches_.back().get());
  }
}

InferenceRunner::~InferenceRunner() = default;

std::vector<Floats> InferenceRunner::operator()(const Sequences& x, int32_t first_sequence) const {
  Context ctx = context_for(stream_, Mode::inference, case_.precision, x, first_sequence);
  const Var input(GuardedTensor(stream_, x.frames, kInputGuard, x_type(ctx, case_)).tensor(), make_layout(x.lengths));
  const Var y = case_.run({ctx, input, parameters_, first_sequence});
  const Floats all = floats_of(stream_, y.value());
  // An output with no layout, such as a loss, has one row for each sequence.
  const Layout rows = y.layout() ? *y.layout() : Layout(Lengths(y.rows(), 1));
  EXPECT_EQ(rows.count(), std::ssize(x.lengths));
  std::vector<Floats> outputs;
  outputs.reserve(rows.count());
  for (int32_t i = 0; i < rows.count(); ++i) {
    outputs.emplace_back(all.begin() + rows.offset(i) * y.cols(), all.begin() + rows.offset(i + 1) * y.cols());
  }
  return outputs;
}

}  // namespace ds::test
