#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/base/sequence_of.h"
#include "kernels/epilogue/epilogue.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/epilogue/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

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

HWY_INLINE Vec bell_curve(Vec x) { return exp(x * x * splat(-0.5F)); }

// Phi(x) from its bell_curve().
HWY_INLINE Vec normal_distribution(Vec x, Vec bell) {
  constexpr auto kTerms = NormalTail::terms();
  const Vec t = splat(1) / hn::MulAdd(hn::Abs(x), splat(NormalTail::kSlope), splat(1));
  Vec series = splat(kTerms[0]);
  for (const float term : {kTerms[1], kTerms[2], kTerms[3], kTerms[4]}) series = hn::MulAdd(series, t, splat(term));
  const Vec tail = series * t * bell;
  return hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

HWY_INLINE Vec activated(Activation activation, Vec u) {
  if (activation == Activation::gelu) return u * normal_distribution(u, bell_curve(u));
  if (activation == Activation::silu) return u * sigmoid(u);
  return activation == Activation::relu ? relu(u) : u;
}

HWY_INLINE Vec times_slope(Activation activation, Vec u, Vec gradient) {
  if (activation == Activation::relu) return hn::IfThenElseZero(u > splat(0), gradient);
  if (activation == Activation::silu) {
    const Vec gate = sigmoid(u);
    return gradient * gate * hn::MulAdd(u, splat(1) - gate, splat(1));
  }
  const Vec bell = bell_curve(u);
  return gradient * hn::MulAdd(u * splat(kNormalDensityAtZero), bell, normal_distribution(u, bell));
}

// `part` is elements of one sequence, and the first is at `position` in it. With a bias it is one row.
void epilogue_range(const EpilogueForward& a, Range part, uint64_t key, int64_t position) {
  const auto from_part = [&](const auto& view) {
    return view.given() ? view.template as<float>() + part.begin : nullptr;
  };
  const float *x = from_part(a.x), *residual = from_part(a.residual), *bias = a.bias.as<float>();
  float *u = from_part(a.u), *y = from_part(a.y);
  const EpilogueRule rule = a.rule;
  Dropper dropper(rule.rate, key, position);
  for (Cursor at(0, part.size()); at.more(); at.advance()) {
    Vec value = at.load(x);
    if (bias != nullptr) value += at.load(bias);
    if (u != nullptr) at.store(value, u);
    value = activated(rule.activation, value);
    if (rule.rate > 0) value = dropper.next(value);
    value *= splat(rule.scale);
    at.store(residual != nullptr ? at.load(residual) + value : value, y);
  }
}

void epilogue_gradient_range(const EpilogueBackward& a, Range part, uint64_t key, int64_t position) {
  const float *u = a.u.as<float>(), *dy = a.dy.as<float>();
  float* du = a.du.as<float>();
  const EpilogueRule rule = a.rule;
  Dropper dropper(rule.rate, key, position);
  for (Cursor at(part.begin, part.end); at.more(); at.advance()) {
    Vec gradient = at.load(dy) * splat(rule.scale);
    if (rule.rate > 0) gradient = dropper.next(gradient);
    at.store(rule.activation == Activation::none ? gradient : times_slope(rule.activation, at.load(u), gradient), du);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(epilogue_range);
HWY_EXPORT(epilogue_gradient_range);
}  // namespace cpu

using namespace cpu;

namespace {

// Calls work(elements, key, the first one's position) on runs of at most `most_rows` rows of one sequence.
template <class Work>
void for_each_run(CpuStream& stream, const EpilogueRule& rule, const Out& y, int64_t most_rows, const Work& work) {
  if (y.size() == 0) return;
  stream.parallel_ranges(y.rows, y.cols, [&](Range rows) {
    for (Range run = {rows.begin, rows.begin}; run.end < rows.end;) {
      run = Range{run.end, run.end + most_rows} & rows;
      if (rule.rate == 0) {
        work(run * y.cols, 0, 0);
        continue;
      }
      const int32_t sequence = sequence_of(*rule.layout, run.begin);
      run.end = std::min<int64_t>(run.end, rule.layout->offset(sequence + 1));
      work(run * y.cols, rule.keys.of(sequence).bits(), (run.begin - rule.layout->offset(sequence)) * y.cols);
    }
  });
}

}  // namespace

void run(CpuStream& stream, const EpilogueForward& a) {
  for_each_run(stream, a.rule, a.y, a.bias.given() ? 1 : a.y.rows, [&](Range part, uint64_t key, int64_t position) {
    HWY_DYNAMIC_DISPATCH(epilogue_range)(a, part, key, position);
  });
}

void run(CpuStream& stream, const EpilogueBackward& a) {
  for_each_run(stream, a.rule, a.du, a.du.rows, [&](Range part, uint64_t key, int64_t position) {
    HWY_DYNAMIC_DISPATCH(epilogue_gradient_range)(a, part, key, position);
  });
  if (a.dbias.given()) add_column_sums(stream, matrix_of(a.du), {a.dbias.as<float>()});
}

}  // namespace ds::kernels
#endif
