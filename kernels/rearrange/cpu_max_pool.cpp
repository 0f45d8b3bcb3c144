#include <algorithm>
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/sequence_of.h"
#include "kernels/rearrange/max_pool.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rearrange/cpu_max_pool.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

struct Winner {
  Vec value, place;
};

HWY_INLINE Winner better(const Winner& a, const Winner& b) {
  const auto stays = hn::Or(b.value <= a.value, hn::IsNaN(a.value));
  return {hn::IfThenElse(stays, a.value, b.value), hn::IfThenElse(stays, a.place, b.place)};
}

// A block that lacks a frame or a bin repeats the one that it has, and the repeat never wins.
void pool_frames(const MaxPoolForward& a, Range rows) {
  const int64_t channels = a.channels, width = a.y.cols;
  std::vector<float> memory(width);
  float* places = memory.data();
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const int32_t s = sequence_of(a.y_layout, r);
    const int64_t frame = 2 * (r - a.y_layout.offset(s));
    const int64_t next_frame = frame + 1 < a.x_layout.length(s) ? a.x.cols : 0;
    const float* frames = matrix_of(a.x).row(a.x_layout.offset(s) + frame);
    float* y = matrix_of(a.y).row(r);
    for (int64_t first = 0; first < width; first += channels) {
      const float* x = frames + 2 * first;
      const int64_t next_bin = 2 * first + channels < a.x.cols ? channels : 0;
      for (Cursor at(0, channels); at.more(); at.advance()) {
        const Winner winner =
            better(better({at.load(x), splat(0)}, {at.load(x + next_bin), splat(1)}),
                   better({at.load(x + next_frame), splat(2)}, {at.load(x + next_frame + next_bin), splat(3)}));
        at.store(winner.value, y + first);
        at.store(winner.place, places + first);
      }
    }
    if (a.winners == nullptr) continue;
    uint8_t* winners = a.winners + r * width;
    for (int64_t k = 0; k < width; ++k) winners[k] = static_cast<uint8_t>(places[k]);
  }
}

HWY_INLINE void pass_to_winners(const float* dy, const uint8_t* winners, int64_t place, int64_t count,
                                float* __restrict dx) {
  const auto wanted = static_cast<uint8_t>(place);
  for (int64_t c = 0; c < count; ++c) {
    const float gradient = dy[c];
    dx[c] = winners[c] == wanted ? gradient : 0.0F;
  }
}

void spread_frames(const MaxPoolBackward& a, Range rows) {
  const Matrix dx = matrix_of(a.dx);
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const int32_t s = sequence_of(a.x_layout, r);
    const int64_t frame = r - a.x_layout.offset(s);
    const int64_t pooled = frame / 2 < a.y_layout.length(s) ? std::min(dx.cols, 2 * a.dy.cols) : 0;
    for (int64_t bin = 0; bin * a.channels < pooled; ++bin) {
      const int64_t block = (a.y_layout.offset(s) + frame / 2) * a.dy.cols + bin / 2 * a.channels;
      pass_to_winners(a.dy.as<float>() + block, a.winners + block, frame % 2 * 2 + bin % 2, a.channels,
                      dx.row(r) + bin * a.channels);
    }
    std::fill(dx.row(r) + pooled, dx.row(r) + dx.cols, 0.0F);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(pool_frames);
HWY_EXPORT(spread_frames);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const MaxPoolForward& a) {
  stream.parallel_ranges(a.y.rows, 2 * a.x.cols, [&](Range rows) { HWY_DYNAMIC_DISPATCH(pool_frames)(a, rows); });
}

void run(CpuStream& stream, const MaxPoolBackward& a) {
  stream.parallel_ranges(a.dx.rows, a.dx.cols, [&](Range rows) { HWY_DYNAMIC_DISPATCH(spread_frames)(a, rows); });
}

}  // namespace ds::kernels
#endif
