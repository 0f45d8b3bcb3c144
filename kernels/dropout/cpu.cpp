#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/sequence_of.h"
#include "kernels/dropout/dropout.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/dropout/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

// Elements of one sequence, from its start at x and y. The hash is that of dropout_keeps().
void drop_range(const Dropout& a, uint64_t key, Range part, const float* x, float* y) {
  const hn::RebindToUnsigned<hn::ScalableTag<float>> words;
  const auto word = [&](uint64_t value) HWY_ATTR { return hn::Set(words, static_cast<uint32_t>(value)); };
  const auto threshold = word(dropout_threshold(a.rate));
  const Vec scale = splat(1 / (1 - a.rate));
  const bool rectify = a.rectify;
  auto position = hn::Iota(words, 0) + word(key + part.begin);
  for (Cursor at(part.begin, part.end); at.more(); at.advance(), position += word(kLanes)) {
    auto h = position * word(0x9E3779B1U);
    h = (h ^ hn::ShiftRight<16>(h) ^ word(key >> 32)) * word(0x85EBCA6BU);
    h = (h ^ hn::ShiftRight<13>(h)) * word(0xC2B2AE35U);
    const auto dropped = hn::RebindMask(kFloats, (h ^ hn::ShiftRight<16>(h)) < threshold);
    const Vec value = at.load(x);
    at.store(hn::IfThenZeroElse(dropped, (rectify ? relu(value) : value) * scale), y);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(drop_range);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const Dropout& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(x.rows, x.cols, [&](Range rows) {
    for (int32_t s = sequence_of(a.layout, rows.begin); a.layout.offset(s) < rows.end; ++s) {
      const int64_t first = a.layout.offset(s);
      const Range frames = (rows + -first) & Range{0, a.layout.length(s)};
      HWY_DYNAMIC_DISPATCH(drop_range)(a, a.keys[s], frames * x.cols, x.row(first), y.row(first));
    }
  });
}

}  // namespace ds::kernels
#endif
