// Each sequence is swept twice by all threads: for its sums, and for its result.
#include <span>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/group_norm/cpu_source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/group_norm/cpu.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void add_values_and_squares(ConstMatrix x, double* sums) {
  if (x.cols == 1) {  // in registers
    double sum = sums[0], squares = sums[1];
    for (const double value : std::span(x.data, x.rows)) {
      sum += value;
      squares += value * value;
    }
    sums[0] = sum;
    sums[1] = squares;
    return;
  }
  for (int64_t r = 0; r < x.rows; ++r) {
    const float* row = x.row(r);
    for (int64_t c = 0; c < x.cols; ++c) {
      const double value = row[c];
      sums[c] += value;
      sums[x.cols + c] += value * value;
    }
  }
}

void normalize_frames(ConstMatrix x, const float* moments, const float* weight, const float* bias, Matrix y) {
  if (x.cols == 1) {  // a waveform, whose rows would each fill one lane
    for (Cursor at(0, x.rows); at.more(); at.advance()) {
      const Vec normalized = (at.load(x.data) - splat(moments[0])) * splat(moments[1]);
      at.store(hn::MulAdd(normalized, splat(*weight), splat(*bias)), y.data);
    }
    return;
  }
  for (int64_t r = 0; r < x.rows; ++r) {
    for (Cursor at(0, x.cols); at.more(); at.advance()) {
      const Vec normalized = (at.load(x.row(r)) - at.load(moments)) * at.load(moments + x.cols);
      at.store(hn::MulAdd(normalized, at.load(weight), at.load(bias)), y.row(r));
    }
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels {
namespace cpu {
HWY_EXPORT(add_values_and_squares);
HWY_EXPORT(normalize_frames);
}  // namespace cpu

using namespace cpu;

void run(CpuStream& stream, const GroupNormForward& a) {
  if (a.source != nullptr) return normalize_source(stream, a);
  const int64_t channels = a.x.cols;
  const Buffer sums = stream.allocate_array<double>(2 * channels);
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const Range frames{a.layout.offset(s), a.layout.offset(s + 1)};
    const ConstMatrix x = matrix_of(a.x).row_range(frames);
    const Matrix y = matrix_of(a.y).row_range(frames);
    float* moments = matrix_of(a.moments).row(s);
    sum_rows(stream, x.rows, channels, sums.as<double>(), 2 * channels, [&](Range rows, double* partial) {
      HWY_DYNAMIC_DISPATCH(add_values_and_squares)(x.row_range(rows), partial);
    });
    const SequenceGroups groups{x.rows, channels, channels / a.groups};
    for (int32_t g = 0; g < a.groups; ++g) groups.set_moments(g, sums.as<double>(), moments);
    stream.parallel_ranges(x.rows, channels, [&](Range rows) {
      HWY_DYNAMIC_DISPATCH(normalize_frames)
      (x.row_range(rows), moments, a.weight.as<float>(), a.bias.as<float>(), y.row_range(rows));
    });
  }
}

void run(CpuStream& stream, const GroupNormBackward& a) {
  const int64_t channels = a.x.cols;
  const Buffer sums = stream.allocate_array<double>(2 * channels), memory = stream.allocate_array<float>(2 * channels);
  const float* weight = a.weight.as<float>();
  float* means = memory.as<float>();
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const Range frames{a.layout.offset(s), a.layout.offset(s + 1)};
    const ConstMatrix x = matrix_of(a.x).row_range(frames);
    const Matrix gradient = matrix_of(a.gradient).row_range(frames);
    const float *mean = matrix_of(a.moments).row(s), *inverse_deviation = mean + channels;
    const auto normalized = [&](int64_t r, int64_t c) { return (x.row(r)[c] - mean[c]) * inverse_deviation[c]; };
    sum_rows(stream, x.rows, channels, sums.as<double>(), 2 * channels, [&](Range rows, double* partial) {
      for (int64_t r = rows.begin; r < rows.end; ++r) {
        for (int64_t c = 0; c < channels; ++c) {
          partial[c] += gradient.row(r)[c];
          partial[channels + c] += gradient.row(r)[c] * normalized(r, c);
        }
      }
    });
    const SequenceGroups groups{x.rows, channels, channels / a.groups};
    for (int32_t g = 0; g < a.groups; ++g)
      groups.set_gradient_means(g, sums.as<double>(), weight, means, a.dweight.as<float>(), a.dbias.as<float>());
    stream.parallel_ranges(x.rows, channels, [&](Range rows) {
      for (int64_t r = rows.begin; r < rows.end; ++r) {
        float* row = gradient.row(r);
        for (int64_t c = 0; c < channels; ++c)
          row[c] = (row[c] * weight[c] - means[c] - normalized(r, c) * means[channels + c]) * inverse_deviation[c];
      }
    });
  }
}

}  // namespace ds::kernels
#endif
