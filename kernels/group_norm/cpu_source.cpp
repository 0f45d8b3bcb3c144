// The norm of a convolution with a short window, whose result is written once. That result's sums and squares follow
// from the windows' own, and with those known the norm is only another filter.
#include "kernels/group_norm/cpu_source.h"

#include <array>
#include <vector>

#include "kernels/base/cpu/row_sums.h"

namespace ds::kernels::cpu {
namespace {

// A window has a 1 at its end, for the bias.
constexpr int64_t kTerms = kLongestSourceWindow + 1;
using Terms = std::array<double, kTerms>;

// The sum of w w^T over a sequence's windows.
std::vector<double> window_products(CpuStream& stream, ConstMatrix windows) {
  std::vector<double> products(kTerms * kTerms);
  sum_rows(stream, windows.rows, kTerms * kTerms, products.data(), kTerms * kTerms, [&](Range rows, double* partial) {
    Terms w{};
    w[windows.cols] = 1;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      std::copy_n(windows.row(r), windows.cols, w.begin());
      for (int64_t i = 0; i <= windows.cols; ++i) {
        for (int64_t j = 0; j <= windows.cols; ++j) partial[i * kTerms + j] += w[i] * w[j];
      }
    }
  });
  return products;
}

// In the order of a window.
Terms filter_of(const Conv1dForward& conv, int64_t channel) {
  const int64_t inputs = conv.shape.in_channels, size = conv.shape.window_size();
  Terms filter{};
  for (int64_t i = 0; i < size; ++i)
    filter[i] = matrix_of(conv.weight).row(channel)[i % inputs * conv.shape.kernel + i / inputs];
  filter[size] = conv.bias.given() ? conv.bias.as<float>()[channel] : 0;
  return filter;
}

void set_moments(CpuStream& stream, const GroupNormForward& a, ConstMatrix windows, float* moments) {
  const int64_t channels = a.y.cols;
  const std::vector<double> products = window_products(stream, windows);
  std::vector<double> sums(2 * channels);
  for (int64_t c = 0; c < channels; ++c) {
    const Terms filter = filter_of(*a.source, c);
    for (int64_t i = 0; i <= windows.cols; ++i) {
      sums[c] += filter[i] * products[i * kTerms + windows.cols];
      for (int64_t j = 0; j <= windows.cols; ++j)
        sums[channels + c] += filter[i] * filter[j] * products[i * kTerms + j];
    }
  }
  const SequenceGroups groups{windows.rows, channels, channels / a.groups};
  for (int32_t g = 0; g < a.groups; ++g) groups.set_moments(g, sums.data(), moments);
}

}  // namespace

void normalize_source(CpuStream& stream, const GroupNormForward& a) {
  const Conv1dForward& conv = *a.source;
  const int64_t channels = a.y.cols, size = conv.shape.window_size(), inputs = conv.shape.in_channels;
  std::vector<float> weight(channels * size), bias(channels);
  for (int32_t s = 0; s < a.layout.count(); ++s) {
    const Layout x_layout({conv.x_layout.length(s)}), y_layout({a.layout.length(s)});
    const float* x = matrix_of(conv.x).row(conv.x_layout.offset(s));
    float* moments = matrix_of(a.moments).row(s);
    set_moments(stream, a, {x, y_layout.total(), size, conv.shape.stride * inputs}, moments);
    for (int64_t c = 0; c < channels; ++c) {
      const float gain = moments[channels + c] * a.weight.as<float>()[c];
      for (int64_t i = 0; i < size; ++i) weight[c * size + i] = gain * matrix_of(conv.weight).row(c)[i];
      bias[c] = gain * ((conv.bias.given() ? conv.bias.as<float>()[c] : 0) - moments[c]) + a.bias.as<float>()[c];
    }
    const Out y{static_cast<char*>(a.y.data) + a.layout.offset(s) * channels * size_of(a.y.dtype), a.y.dtype,
                y_layout.total(), channels};
    const EpilogueForward activation{.rule = {.activation = a.activation}, .x = y, .y = y};
    run(stream, Conv1dForward{.precision = Precision::fp32,
                              .shape = conv.shape,
                              .x_layout = x_layout,
                              .y_layout = y_layout,
                              .x = {x, DType::f32, x_layout.total(), inputs},
                              .weight = {weight.data(), DType::f32, channels, size},
                              .bias = {bias.data(), DType::f32, 1, channels},
                              .y = y,
                              .epilogue = &activation});
  }
}

}  // namespace ds::kernels::cpu
