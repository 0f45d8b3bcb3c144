#include "kernels/conv2d/cpu_winograd_tiles.h"

#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/conv2d/cpu_winograd_tiles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

using namespace winograd;

constexpr float kNear2 = kNear * kNear, kFar2 = kFar * kFar;

// Each of these three works along one axis. Opposite points share the even and the odd part of their polynomials.

// A finite point's weights are the coefficients of the polynomial whose roots are the other finite points.
struct InputsToPoints {
  static constexpr int kFrom = kPoints, kTo = kPoints;

  static HWY_INLINE void apply(const Vec* d, Vec* v) {
    const Vec near_even = hn::NegMulAdd(splat(kFar2), d[2], d[4]), near_odd = hn::NegMulAdd(splat(kFar2), d[1], d[3]);
    const Vec far_even = hn::NegMulAdd(splat(kNear2), d[2], d[4]), far_odd = hn::NegMulAdd(splat(kNear2), d[1], d[3]);
    v[0] = hn::MulAdd(splat(kNear2 * kFar2), d[0], hn::NegMulAdd(splat(kNear2 + kFar2), d[2], d[4]));
    v[1] = hn::MulAdd(splat(kNear), near_odd, near_even);
    v[2] = hn::NegMulAdd(splat(kNear), near_odd, near_even);
    v[3] = hn::MulAdd(splat(kFar), far_odd, far_even);
    v[4] = hn::NegMulAdd(splat(kFar), far_odd, far_even);
    v[5] = hn::MulAdd(splat(kNear2 * kFar2), d[1], hn::NegMulAdd(splat(kNear2 + kFar2), d[3], d[5]));
  }
};

// y[i] = sum over the points of point^i m[point]
struct PointsToOutputs {
  static constexpr int kFrom = kPoints, kTo = kOutputs;

  static HWY_INLINE void apply(const Vec* m, Vec* y) {
    const Vec near_even = m[1] + m[2], near_odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
    y[0] = m[0] + near_even + far_even;
    y[1] = hn::MulAdd(splat(kNear), near_odd, splat(kFar) * far_odd);
    y[2] = hn::MulAdd(splat(kNear2), near_even, splat(kFar2) * far_even);
    y[3] = hn::MulAdd(splat(kNear2 * kNear), near_odd, hn::MulAdd(splat(kFar2 * kFar), far_odd, m[5]));
  }
};

struct OutputsToPoints {
  static constexpr int kFrom = kOutputs, kTo = kPoints;

  static HWY_INLINE void apply(const Vec* y, Vec* m) {
    const Vec near_even = hn::MulAdd(splat(kNear2), y[2], y[0]), near_odd = hn::MulAdd(splat(kNear2), y[3], y[1]);
    const Vec far_even = hn::MulAdd(splat(kFar2), y[2], y[0]), far_odd = hn::MulAdd(splat(kFar2), y[3], y[1]);
    m[0] = y[0];
    m[1] = hn::MulAdd(splat(kNear), near_odd, near_even);
    m[2] = hn::NegMulAdd(splat(kNear), near_odd, near_even);
    m[3] = hn::MulAdd(splat(kFar), far_odd, far_even);
    m[4] = hn::NegMulAdd(splat(kFar), far_odd, far_even);
    m[5] = y[3];
  }
};

// Applies Axis along the bins and then along the frames, between load(frame, bin) and store(frame, bin, value).
template <class Axis, class Load, class Store>
HWY_INLINE void on_both_axes(const Load& load, const Store& store) {
  Vec half_done[Axis::kFrom][Axis::kTo], from[Axis::kFrom], to[Axis::kTo];
  for (int i = 0; i < Axis::kFrom; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < Axis::kFrom; ++j) from[j] = load(i, j);
    Axis::apply(from, half_done[i]);
  }
  for (int j = 0; j < Axis::kTo; ++j) {
#pragma GCC unroll 6
    for (int i = 0; i < Axis::kFrom; ++i) from[i] = half_done[i][j];
    Axis::apply(from, to);
#pragma GCC unroll 6
    for (int i = 0; i < Axis::kTo; ++i) store(i, j, to[i]);
  }
}

// The channels at each of a tile's Size x Size places, or `outside` for a place beyond the sequence's edge.
template <int Size, class Float>
struct Patch {
  HWY_INLINE Patch(Strided<Float> image, const Tile& tile, Float* outside) {
    constexpr int kMargin = (Size - kOutputs) / 2;
    for (int i = -kMargin; i < Size - kMargin; ++i) {
      for (int j = -kMargin; j < Size - kMargin; ++j) {
        const bool inside = i >= tile.frames.begin && i < tile.frames.end && j >= tile.bins.begin && j < tile.bins.end;
        at[i + kMargin][j + kMargin] = inside ? image.row(tile.first + i * tile.bins.size() + j) : outside;
      }
    }
  }

  Float* at[Size][Size];
};

// Both of these fetch the next tile's lines early, since a tile is too scattered for the processor to foresee.
template <class Axis>
void from_image(ConstMatrix image, const Tile* tiles, int64_t count, const Planes& to) {
  const std::vector<float> zeros(image.cols);
  const int64_t plane_stride = to.plane_stride, ahead = kOutputs * image.stride;
  for (int64_t t = 0; t < count; ++t) {
    const Patch<Axis::kFrom, const float> patch(image, tiles[t], zeros.data());
    for (int64_t channel = 0; channel < image.cols; channel += kLanes) {
      float* planes = to.at(t, channel);
      const auto load = [&](int i, int j) HWY_ATTR {
        if (j >= Axis::kFrom - kOutputs) __builtin_prefetch(patch.at[i][j] + channel + ahead);
        return hn::LoadU(kFloats, patch.at[i][j] + channel);
      };
      on_both_axes<Axis>(load, [&](int i, int j, Vec value)
                                   HWY_ATTR { hn::StoreU(value, kFloats, planes + (i * kPoints + j) * plane_stride); });
    }
  }
}

void to_image(const Planes& from, const Tile* tiles, int64_t count, const float* bias, Matrix image) {
  std::vector<float> discarded(image.cols);
  const int64_t plane_stride = from.plane_stride, ahead = kOutputs * image.stride;
  for (int64_t t = 0; t < count; ++t) {
    const Patch<kOutputs, float> patch(image, tiles[t], discarded.data());
    for (int64_t channel = 0; channel < image.cols; channel += kLanes) {
      const float* planes = from.at(t, channel);
      const Vec shift = bias != nullptr ? hn::LoadU(kFloats, bias + channel) : splat(0);
      const auto load = [&](int i, int j)
                            HWY_ATTR { return hn::LoadU(kFloats, planes + (i * kPoints + j) * plane_stride); };
      on_both_axes<PointsToOutputs>(load, [&](int i, int j, Vec value) HWY_ATTR {
        __builtin_prefetch(patch.at[i][j] + channel + ahead, 1);
        hn::StoreU(value + shift, kFloats, patch.at[i][j] + channel);
      });
    }
  }
}

const Transforms* target_transforms() {
  static constexpr Transforms kTransforms = {from_image<InputsToPoints>, from_image<OutputsToPoints>, to_image};
  return &kTransforms;
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(target_transforms);
const winograd::Transforms& winograd::transforms() { return *HWY_DYNAMIC_DISPATCH(target_transforms)(); }

}  // namespace ds::kernels::cpu
#endif
