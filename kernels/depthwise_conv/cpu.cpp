// Channels lie along the vectors. Each place (a bin of a frame) lists the taps that stay inside its sequence, so that
// padding, strides and both directions share two inner loops.
#include <span>
#include <vector>

#include "kernels/base/cpu/row_sums.h"
#include "kernels/base/sequence_of.h"
#include "kernels/depthwise_conv/depthwise_conv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/depthwise_conv/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

// Where the channels of a tap start in a filter of [taps, channels], and those of the place that it meets.
struct Meeting {
  int64_t tap, place;
};

// Calls visit(the place's first element, its meetings) for each place of some frames of `own`.
template <bool kOwnIsOutput, class Visit>
HWY_INLINE void for_each_place(const DepthwiseShape& shape, const Layout& own, const Layout& other, Range frames,
                               const Visit& visit) {
  constexpr auto kRunOf = kOwnIsOutput ? TapRun::read_by : TapRun::readers_of;
  const int32_t own_bins = kOwnIsOutput ? shape.out_bins() : shape.in_bins;
  const int32_t other_bins = kOwnIsOutput ? shape.in_bins : shape.out_bins();
  const int64_t channels = shape.channels;
  std::vector<Meeting> meetings(shape.taps());
  for (int64_t frame = frames.begin; frame < frames.end; ++frame) {
    const int32_t s = sequence_of(own, frame);
    const TapRun in_time = kRunOf(shape.time, static_cast<int32_t>(frame - own.offset(s)), other.length(s));
    for (int32_t bin = 0; bin < own_bins; ++bin) {
      const TapRun in_freq = kRunOf(shape.freq, bin, other_bins);
      size_t count = 0;
      for (TapRun t = in_time; t.more(); t.advance()) {
        const int64_t first_place = (int64_t{other.offset(s)} + t.place) * other_bins;
        for (TapRun f = in_freq; f.more(); f.advance()) {
          meetings[count++] = {(t.first * shape.freq.kernel + f.first) * channels, (first_place + f.place) * channels};
        }
      }
      visit((frame * own_bins + bin) * channels, std::span<const Meeting>(meetings.data(), count));
    }
  }
}

// Four vectors at a time while they last, so that their sums hide each other's latency.
HWY_INLINE void sum_meetings(std::span<const Meeting> meetings, int64_t channels, const float* filter,
                             const float* bias, const float* from, float* to) {
  constexpr int kAtOnce = 4;
  int64_t c = 0;
  for (; c + kAtOnce * kLanes <= channels; c += kAtOnce * kLanes) {
    Vec sums[kAtOnce];
    for (int i = 0; i < kAtOnce; ++i) sums[i] = bias != nullptr ? hn::LoadU(kFloats, bias + c + i * kLanes) : splat(0);
    for (const Meeting& m : meetings) {
      const float *weights = filter + m.tap + c, *values = from + m.place + c;
      for (int i = 0; i < kAtOnce; ++i) {
        sums[i] =
            hn::MulAdd(hn::LoadU(kFloats, weights + i * kLanes), hn::LoadU(kFloats, values + i * kLanes), sums[i]);
      }
    }
    for (int i = 0; i < kAtOnce; ++i) hn::StoreU(sums[i], kFloats, to + c + i * kLanes);
  }
  for (Cursor at(c, channels); at.more(); at.advance()) {
    Vec sum = bias != nullptr ? at.load(bias) : splat(0);
    for (const Meeting& m : meetings) sum = hn::MulAdd(at.load(filter + m.tap), at.load(from + m.place), sum);
    at.store(sum, to);
  }
}

void filter_frames(const DepthwiseConvForward& a, const float* filter, Range frames) {
  const float *x = a.x.as<float>(), *bias = a.bias.given() ? a.bias.as<float>() : nullptr;
  float* y = a.y.as<float>();
  for_each_place<true>(a.shape, a.y_layout, a.x_layout, frames,
                       [&](int64_t place, std::span<const Meeting> meetings)
                           HWY_ATTR { sum_meetings(meetings, a.shape.channels, filter, bias, x, y + place); });
}

void input_gradient_frames(const DepthwiseConvBackward& a, const float* filter, Range frames) {
  const float* dy = a.dy.as<float>();
  float* dx = a.dx.as<float>();
  for_each_place<false>(a.shape, a.x_layout, a.y_layout, frames,
                        [&](int64_t place, std::span<const Meeting> meetings)
                            HWY_ATTR { sum_meetings(meetings, a.shape.channels, filter, nullptr, dy, dx + place); });
}

void add_filter_gradient(const DepthwiseConvBackward& a, Range frames, float* dfilter) {
  const float *x = a.x.as<float>(), *dy = a.dy.as<float>();
  const auto add_terms = [&](int64_t place, std::span<const Meeting> meetings) HWY_ATTR {
    for (Cursor at(0, a.shape.channels); at.more(); at.advance()) {
      const Vec slope = at.load(dy + place);
      for (const Meeting m : meetings) {
        at.store(hn::MulAdd(slope, at.load(x + m.place), at.load(dfilter + m.tap)), dfilter + m.tap);
      }
    }
  };
  for_each_place<true>(a.shape, a.y_layout, a.x_layout, frames, add_terms);
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(filter_frames);
HWY_EXPORT(input_gradient_frames);
HWY_EXPORT(add_filter_gradient);
}  // namespace cpu

using namespace cpu;

namespace {

Buffer channels_last(CpuStream& stream, In weight) {
  const ConstMatrix from = matrix_of(weight);
  Buffer filter = stream.allocate_array<float>(weight.size());
  for (int64_t c = 0; c < from.rows; ++c) {
    for (int64_t tap = 0; tap < from.cols; ++tap) filter.as<float>()[tap * from.rows + c] = from.row(c)[tap];
  }
  return filter;
}

}  // namespace

void run(CpuStream& stream, const DepthwiseConvForward& a) {
  const Buffer filter = channels_last(stream, a.weight);
  stream.parallel_ranges(a.y.rows, a.y.cols, [&](Range frames) {
    HWY_DYNAMIC_DISPATCH(filter_frames)(a, filter.as<float>(), frames);
  });
}

void run(CpuStream& stream, const DepthwiseConvBackward& a) {
  const int64_t channels = a.shape.channels, size = a.weight.size();
  if (a.dx.given()) {
    const Buffer filter = channels_last(stream, a.weight);
    stream.parallel_ranges(a.dx.rows, a.dx.cols, [&](Range frames) {
      HWY_DYNAMIC_DISPATCH(input_gradient_frames)(a, filter.as<float>(), frames);
    });
  }

  const Buffer sums = stream.allocate_array<double>(size);
  sum_rows(stream, a.dy.rows, a.dy.cols, sums.as<double>(), size, [&](Range frames, double* partial) {
    std::vector<float> dfilter(size);
    HWY_DYNAMIC_DISPATCH(add_filter_gradient)(a, frames, dfilter.data());
    std::copy(dfilter.begin(), dfilter.end(), partial);
  });
  const Matrix dweight = matrix_of(a.dweight);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t tap = 0; tap < dweight.cols; ++tap) {
      dweight.row(c)[tap] += static_cast<float>(sums.as<double>()[tap * channels + c]);
    }
  }
  if (a.dbias.given()) {
    add_column_sums(stream, ConstMatrix{a.dy.as<float>(), a.dy.rows * a.shape.out_bins(), channels},
                    {a.dbias.as<float>()});
  }
}

}  // namespace ds::kernels
#endif
