// A 3 x 3 convolution as 36 matrix products, one for each plane of Winograd's transform: [tiles, in] by [in, out]. That
// is a quarter of the multiplications. Tiles start with their sequence, so batch-mates cannot change its bits.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/conv2d/cpu_bin_conv.h"
#include "kernels/conv2d/cpu_methods.h"
#include "kernels/conv2d/cpu_winograd_tiles.h"

namespace ds::kernels::cpu {
namespace {

using namespace winograd;

constexpr int kFilter = kTaps * kTaps;
constexpr int64_t kTaskTiles = 24;    // whole strips on every processor, and their planes fit the second-level cache
constexpr int64_t kGroupTiles = 192;  // the depth of the weight gradient's products: one block of a Packed
constexpr int64_t kWholePanels = 32;  // on every processor

// The share of a tap in a point's weight: Lagrange's, for the polynomial that the taps are the coefficients of.
constexpr double tap_share(int point, int tap) {
  constexpr std::array<double, kPoints - 1> kFinite = {0, kNear, -kNear, kFar, -kFar};
  if (point == kPoints - 1) return tap == kTaps - 1 ? 1 : 0;
  double share = 1;
  for (int power = 0; power < tap; ++power) share *= kFinite[point];
  for (int other = 0; other < kPoints - 1; ++other) {
    if (other != point) share /= kFinite[point] - kFinite[other];
  }
  return share;
}

// [planes, frequency tap * 3 + time tap]
ConstMatrix filter_basis() {
  static constexpr auto kBasis = [] {
    std::array<float, size_t{kPlanes} * kFilter> basis{};
    for (int plane = 0; plane < kPlanes; ++plane) {
      for (int tap = 0; tap < kFilter; ++tap) {
        basis[plane * kFilter + tap] =
            static_cast<float>(tap_share(plane / kPoints, tap % kTaps) * tap_share(plane % kPoints, tap / kTaps));
      }
    }
    return basis;
  }();
  return {kBasis.data(), kPlanes, kFilter};
}

std::vector<Tile> cut_into_tiles(const Layout& layout, int64_t bins) {
  std::vector<Tile> tiles;
  for (int32_t s = 0; s < layout.count(); ++s) {
    for (int64_t t = 0; t < layout.length(s); t += kOutputs) {
      for (int64_t f = 0; f < bins; f += kOutputs) {
        tiles.push_back({(layout.offset(s) + t) * bins + f, Range{0, layout.length(s)} + -t, Range{0, bins} + -f});
      }
    }
  }
  return tiles;
}

template <class View>
auto image_of(View frames, int64_t bins) {
  auto image = matrix_of(frames);
  return decltype(image){image.data, image.rows * bins, image.cols / bins};
}

// The input's gradient is a convolution too, with the filters reversed and their channels' roles exchanged.
enum class Filters { as_is, adjoint };

// A Packed of [channels read, channels written] for each plane.
Buffer pack_filters(CpuStream& stream, const ConvShape& shape, In weight, Filters filters) {
  const bool adjoint = filters == Filters::adjoint;
  const int64_t count = int64_t{shape.in_channels} * shape.out_channels;
  const int64_t depth = adjoint ? shape.out_channels : shape.in_channels, cols = count / depth;
  const Buffer by_tap = stream.allocate_array<float>(kFilter * count),
               packed_taps = stream.allocate_array<float>(kFilter * count);
  const Matrix taps = {by_tap.as<float>(), kFilter, count};
  const float* from = weight.as<float>();
  for_each_weight(stream, shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    const int64_t tap = i * kTaps + j;
    (adjoint ? taps.row(kFilter - 1 - tap)[o * cols + c] : taps.row(tap)[c * cols + o]) = from[index];
  });
  // Packing only reorders, so it can be done to the 9 taps in place of the 36 planes.
  stream.parallel_for(kFilter, [&](int64_t tap) {
    pack(ConstMatrix{taps.row(tap), depth, cols}, Order::as_is,
         Packed(packed_taps.as<float>() + tap * count, depth, cols));
  });
  Buffer planes = stream.allocate_array<float>(kPlanes * count);
  multiply(stream, filter_basis(), ConstMatrix{packed_taps.as<float>(), kFilter, count}, Order::as_is, Precision::fp32,
           {}, {planes.as<float>(), kPlanes, count});
  return planes;
}

// Each plane's product goes where the plane before it was, which halves the scratch memory.
void convolve(CpuStream& stream, const std::vector<Tile>& tiles, ConstMatrix x, float* filters, const float* bias,
              Matrix y) {
  const int64_t stride = spread_stride(std::max(x.cols, y.cols)), plane_stride = spread_stride(kTaskTiles * stride);
  const Split tasks = Split::at_most({0, std::ssize(tiles)}, kTaskTiles, /*unit=*/kTaskTiles);
  stream.parallel_for_with_scratch(tasks.count(), (kPlanes + 1) * plane_stride, [&](int64_t task, float* scratch) {
    const Tile* first = &tiles[tasks[task].begin];
    const int64_t count = tasks[task].size();
    transforms().from_inputs(x, first, count, {scratch + plane_stride, plane_stride, stride, x.cols, 0});
    for (int64_t p = 0; p < kPlanes; ++p) {
      float* product = scratch + p * plane_stride;
      multiply(ConstMatrix{product + plane_stride, count, x.cols, stride}, Order::as_is,
               Packed(filters + p * x.cols * y.cols, x.cols, y.cols), {}, {}, {product, count, y.cols, stride});
    }
    transforms().to_outputs({scratch, plane_stride, stride, y.cols, 0}, first, count, bias, y);
  });
}

// Adds to [planes, in * out]. Threads share a group's tiles to transform them, and then its planes to multiply them.
void add_plane_gradients(CpuStream& stream, const std::vector<Tile>& tiles, ConstMatrix x, ConstMatrix dy,
                         Matrix dplanes) {
  const int64_t x_stride = spread_stride(x.cols), x_plane = spread_stride(kGroupTiles * x_stride);
  const int64_t dy_plane = spread_stride(Packed::size(kGroupTiles, dy.cols)), panel_cols = micro_kernel().cols;
  const Buffer x_memory = stream.allocate_array<float>(kPlanes * x_plane);
  const Buffer dy_memory = stream.allocate_array<float>(kPlanes * dy_plane);
  const Split groups = Split::at_most({0, std::ssize(tiles)}, kGroupTiles);
  for (int64_t g = 0; g < groups.count(); ++g) {
    const int64_t depth = groups[g].size();
    const Split parts = Split::at_most({0, depth}, kTaskTiles / 4);
    stream.parallel_for(parts.count(), [&](int64_t task) {
      const Range part = parts[task];
      const Tile* first = &tiles[groups[g].begin + part.begin];
      transforms().from_inputs(x, first, part.size(),
                               {x_memory.as<float>() + part.begin * x_stride, x_plane, x_stride, x.cols, 0});
      transforms().from_outputs(
          dy, first, part.size(),
          {dy_memory.as<float>() + part.begin * panel_cols, dy_plane, panel_cols, panel_cols, depth * panel_cols});
    });
    stream.parallel_for(kPlanes, [&](int64_t p) {
      const Matrix sum = {dplanes.row(p), x.cols, dy.cols};
      multiply(ConstMatrix{x_memory.as<float>() + p * x_plane, depth, x.cols, x_stride}, Order::transposed,
               Packed(dy_memory.as<float>() + p * dy_plane, depth, dy.cols), {}, Addend::of(sum), sum);
    });
  }
}

// After a ReLU, many taps meet only zeros. Their planes then cancel but for rounding, which Adam would scale up into
// whole steps, so a sum that is smaller than its own rounding error becomes the zero that the direct method gives.
void planes_to_taps(CpuStream& stream, ConstMatrix dplanes, Matrix dtaps) {
  constexpr float kRounding = 2 * std::numeric_limits<float>::epsilon();
  stream.parallel_for_with_scratch(kFilter, dtaps.cols, [&](int64_t tap, float* magnitudes) {
    float* sums = dtaps.row(tap);
    std::fill_n(sums, dtaps.cols, 0.0F);
    std::fill_n(magnitudes, dtaps.cols, 0.0F);
    for (int64_t p = 0; p < kPlanes; ++p) {
      const float share = filter_basis().row(p)[tap];
      for (int64_t k = 0; k < dtaps.cols; ++k) {
        const float term = share * dplanes.row(p)[k];
        sums[k] += term;
        magnitudes[k] += std::abs(term);
      }
    }
    for (int64_t k = 0; k < dtaps.cols; ++k) sums[k] = std::abs(sums[k]) < kRounding * magnitudes[k] ? 0.0F : sums[k];
  });
}

}  // namespace

bool suits_winograd(const ConvShape& shape) {
  const auto fits = [](const ConvAxis& axis) { return axis.kernel == kTaps && axis.stride == 1 && axis.padding == 1; };
  return fits(shape.freq) && fits(shape.time) && shape.in_channels % kWholePanels == 0 &&
         shape.out_channels % kWholePanels == 0;
}

void winograd_conv(CpuStream& stream, const Conv2dForward& a) {
  const int64_t bins = a.shape.in_bins;
  const auto filters = WeightCache::packed(stream, a.cache, Precision::fp32,
                                           [&] { return pack_filters(stream, a.shape, a.weight, Filters::as_is); });
  convolve(stream, cut_into_tiles(a.x_layout, bins), image_of(a.x, bins), filters->as<float>(), a.bias.as<float>(),
           image_of(a.y, bins));
}

void winograd_conv(CpuStream& stream, const Conv2dBackward& a) {
  const int64_t bins = a.shape.in_bins, outs = a.shape.out_channels, count = a.shape.in_channels * outs;
  const std::vector<Tile> tiles = cut_into_tiles(a.x_layout, bins);
  if (a.dx.given()) {
    const Buffer filters = pack_filters(stream, a.shape, a.weight, Filters::adjoint);
    convolve(stream, tiles, image_of(a.dy, bins), filters.as<float>(), nullptr, image_of(a.dx, bins));
  }

  const Buffer sums = stream.allocate_array<float>((kPlanes + kFilter) * count);
  stream.zero(sums.data(), sums.bytes());
  const Matrix dplanes = {sums.as<float>(), kPlanes, count}, dtaps = {dplanes.row(kPlanes), kFilter, count};
  add_plane_gradients(stream, tiles, image_of(a.x, bins), image_of(a.dy, bins), dplanes);
  planes_to_taps(stream, dplanes, dtaps);
  float* dweight = a.dweight.as<float>();
  for_each_weight(stream, a.shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    dweight[index] += dtaps.row(i * kTaps + j)[c * outs + o];
  });
}

}  // namespace ds::kernels::cpu
