#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/base/sequence_of.h"
#include "kernels/epilogue/cpu_parts.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/epilogue/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

// dropout_keeps() for a vector of elements at a time.
class Dropper {
 public:
  HWY_INLINE Dropper(float rate, uint64_t key, int64_t first_position)
      : position_(hn::Iota(kWords, 0) + word(key + first_position)),
        upper_key_(word(key >> 32)),
        threshold_(word(dropout_threshold(rate))),
        kept_(splat(1 / (1 - rate))) {}

  HWY_INLINE Vec next(Vec value) {
    Words h = position_ * word(0x9E3779B1U);
    position_ += word(kLanes);
    h = (h ^ hn::ShiftRight<16>(h) ^ upper_key_) * word(0x85EBCA6BU);
    h = (h ^ hn::ShiftRight<13>(h)) * word(0xC2B2AE35U);
    return hn::IfThenZeroElse(hn::RebindMask(kFloats, (h ^ hn::ShiftRight<16>(h)) < threshold_), value * kept_);
  }

 private:
  static constexpr hn::ScalableTag<uint32_t> kWords{};
  using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

  static HWY_INLINE Words word(uint64_t value) { return hn::Set(kWords, static_cast<uint32_t>(value)); }

  Words position_, upper_key_, threshold_;
  Vec kept_;
};

constexpr float kTailEnd = 6;

// Phi(-x) for x from 0 to kTailEnd. The polynomial is a fit to its logarithm, and the result is good to 1e-7.
HWY_INLINE Vec normal_tail(Vec x) {
  Vec log = splat(5.52697508e-06F);
  for (const float term :
       {-2.64783458e-05F, -0.000517612589F, 0.00754917347F, -0.0528185664F, -0.459109975F, -1.15111486F, -1.0F})
    log = hn::MulAdd(log, x, splat(term));
  return power_of_two(log);
}

HWY_INLINE Vec quick_sigmoid(Vec x) {
  return splat(1) / (splat(1) + power_of_two(clamp_magnitude(x * splat(-kLog2OfE), 126)));
}

template <Activation kActivation>
HWY_INLINE Vec activated(Vec u) {
  if constexpr (kActivation == Activation::gelu) {
    const Vec size = hn::Min(hn::Abs(u), splat(kTailEnd));
    return hn::NegMulAdd(size, normal_tail(size), relu(u));
  }
  if constexpr (kActivation == Activation::silu) return u * quick_sigmoid(u);
  if constexpr (kActivation == Activation::leaky_relu) return hn::IfThenElse(u > splat(0), u, u * splat(kLeak));
  return kActivation == Activation::relu ? relu(u) : u;
}

HWY_INLINE Vec times_slope(Activation activation, Vec u, Vec gradient) {
  if (activation == Activation::relu) return hn::IfThenElseZero(u > splat(0), gradient);
  if (activation == Activation::leaky_relu) return hn::IfThenElse(u > splat(0), gradient, gradient * splat(kLeak));
  if (activation == Activation::silu) {
    const Vec gate = quick_sigmoid(u);
    return gradient * gate * hn::MulAdd(u, splat(1) - gate, splat(1));
  }
  const Vec tail = normal_tail(hn::Min(hn::Abs(u), splat(kTailEnd))), bell = fading_exp(u * u * splat(-0.5F));
  const Vec below = hn::IfThenElse(u < splat(0), tail, splat(1) - tail);
  return gradient * hn::MulAdd(u * splat(kNormalDensityAtZero), bell, below);
}

// Calls work(row of the part, first element, count, dropper) for each stretch of adjacent elements.
template <class Work>
HWY_INLINE void for_each_stretch(const EpiloguePart& part, float rate, int64_t width, bool by_rows, const Work& work) {
  const int64_t step = by_rows || part.cols.size() < width ? 1 : part.rows.size();
  for (int64_t r = 0; r < part.rows.size(); r += step) {
    work(r, (part.rows.begin + r) * width + part.cols.begin, step * part.cols.size(),
         Dropper(rate, part.key, (part.first_frame + r) * width + part.cols.begin));
  }
}

template <Activation kActivation>
void epilogue_part_with(const EpilogueForward& a, const EpiloguePart& part) {
  const float rate = a.rule.rate, scale = a.rule.scale;
  const float* bias = a.bias.given() ? a.bias.as<float>() + part.cols.begin : nullptr;
  const auto work = [&](int64_t row, int64_t first, int64_t count, Dropper dropper) HWY_ATTR {
    const FloatsIn x = part.x.data != nullptr ? FloatsIn(part.x.row(row)) : FloatsIn(a.x, first);
    const FloatsIn residual(a.residual, first);
    const FloatsOut u(a.u, first), y(a.y, first);
    for (Cursor at(0, count); at.more(); at.advance()) {
      Vec value = load(at, x);
      if (bias != nullptr) value += at.load(bias);
      if (u) store(at, value, u);
      value = activated<kActivation>(value);
      if (rate > 0) value = dropper.next(value);
      if (scale != 1) value *= splat(scale);
      store(at, residual ? load(at, residual) + value : value, y);
    }
  };
  for_each_stretch(part, rate, a.y.cols, bias != nullptr || part.x.data != nullptr, work);
}

void epilogue_part(const EpilogueForward& a, const EpiloguePart& part) {
  switch (a.rule.activation) {
    case Activation::none: return epilogue_part_with<Activation::none>(a, part);
    case Activation::relu: return epilogue_part_with<Activation::relu>(a, part);
    case Activation::gelu: return epilogue_part_with<Activation::gelu>(a, part);
    case Activation::leaky_relu: return epilogue_part_with<Activation::leaky_relu>(a, part);
    case Activation::silu: return epilogue_part_with<Activation::silu>(a, part);
  }
}

void epilogue_gradient_part(const EpilogueBackward& a, const EpiloguePart& part) {
  const EpilogueRule rule = a.rule;
  for_each_stretch(
      part, rule.rate, a.du.cols, false, [&](int64_t /*row*/, int64_t first, int64_t count, Dropper dropper) HWY_ATTR {
        const FloatsIn u(a.u, first), dy(a.dy, first);
        const FloatsOut du(a.du, first);
        for (Cursor at(0, count); at.more(); at.advance()) {
          Vec gradient = load(at, dy) * splat(rule.scale);
          if (rule.rate > 0) gradient = dropper.next(gradient);
          store(at,
                rule.activation == Activation::none ? gradient : times_slope(rule.activation, load(at, u), gradient),
                du);
        }
      });
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(epilogue_part);
HWY_EXPORT(epilogue_gradient_part);

namespace {

// Dropout's mask follows the sequence, so with it each has a part of its own.
template <class Work>
void for_each_part(const EpilogueRule& rule, Range rows, Range cols, const Work& work) {
  if (cols.size() == 0) return;
  if (rule.rate == 0) return work({rows, cols});
  for (Range own; rows.size() > 0; rows.begin = own.end) {
    const int32_t s = sequence_of(*rule.layout, rows.begin);
    own = rows & Range{0, rule.layout->offset(s + 1)};
    work({own, cols, rule.keys.of(s).bits(), own.begin - rule.layout->offset(s)});
  }
}

}  // namespace

void apply_epilogue(const EpilogueForward& a, Range rows, Range cols) {
  for_each_part(a.rule, rows, cols, [&](const EpiloguePart& part) { HWY_DYNAMIC_DISPATCH(epilogue_part)(a, part); });
}

void apply_epilogue_gradient(const EpilogueBackward& a, Range rows) {
  for_each_part(a.rule, rows, {0, a.du.cols}, [&](const EpiloguePart& part) {
    HWY_DYNAMIC_DISPATCH(epilogue_gradient_part)(a, part);
  });
}

Matrix sums_for(Out y) { return is_narrow(y.dtype) ? Matrix{nullptr, y.rows, y.cols} : matrix_of(y); }

WhenWhole finishing(Out y, const EpilogueForward* epilogue) {
  if (epilogue == nullptr && !is_narrow(y.dtype)) return {};
  EpilogueForward steps = epilogue != nullptr ? *epilogue : EpilogueForward{.y = y};
  if (is_narrow(y.dtype) && steps.y.data != y.data) steps.u = y;
  return [steps](Range rows, Range cols, ConstMatrix sums) {
    for_each_part(steps.rule, rows, cols, [&](EpiloguePart part) {
      part.x = sums.row_range(part.rows + -rows.begin);
      HWY_DYNAMIC_DISPATCH(epilogue_part)(steps, part);
    });
  };
}

}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const EpilogueForward& a) {
  stream.parallel_ranges(a.y.rows, a.y.cols, [&](Range rows) { apply_epilogue(a, rows, {0, a.y.cols}); });
}

void run(CpuStream& stream, const EpilogueBackward& a) {
  const auto work = [&](Range rows) { apply_epilogue_gradient(a, rows); };
  if (!a.dbias.given()) return stream.parallel_ranges(a.du.rows, a.du.cols, work);
  add_column_sums(stream, In(a.du), {a.dbias.as<float>()}, work);
}

}  // namespace ds::kernels
#endif
