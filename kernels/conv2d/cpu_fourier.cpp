// A long kernel along time, by overlap-save. A tile of input frames is transformed into planes, each plane is convolved
// along frequency with its own transform of the weights, and the planes are combined into output frames. For 11 taps,
// 47 planes give 22 frames, where the direct method would need 242 such convolutions. Tiles start at the start of their
// sequence, so batch-mates change nothing.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/base/cpu/micro_kernel.h"
#include "kernels/conv2d/cpu_bin_conv.h"
#include "kernels/conv2d/cpu_methods.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kTilesAtOnce = 96;  // bounds the memory that planes take
constexpr int64_t kTaskCols = 128;

// The real discrete Fourier transform as three matrices, each [planes, frames or taps]:
//   y = output^T ((weight w) * (input x))
// The two real frequencies take a plane each, and the others three: Gauss's way to multiply complex numbers.
class Transform {
 public:
  explicit Transform(int64_t taps) : taps_(taps), inputs_(round_up(3 * taps - 1, 2)), outputs_(inputs_ - taps + 1) {
    for (int64_t k = 0; 2 * k <= inputs_; ++k) {
      if (k == 0 || 2 * k == inputs_) {
        add_plane(k, {1, 0}, {1, 0}, {1, 0});
      } else {
        // With X = a + ib and W = c + id: X W = (a + b) c - b (c + d) + i ((a + b) c + a (d - c)).
        add_plane(k, {1, -1}, {1, 0}, {2, -2});
        add_plane(k, {0, -1}, {1, 1}, {-2, 0});
        add_plane(k, {1, 0}, {-1, 1}, {0, -2});
      }
    }
  }

  int64_t planes() const { return std::ssize(weight_) / taps_; }
  ConstMatrix input() const { return {input_.data(), planes(), inputs_}; }
  ConstMatrix weight() const { return {weight_.data(), planes(), taps_}; }
  ConstMatrix output() const { return {output_.data(), planes(), outputs_}; }

 private:
  struct Wave {
    double cosine, sine;
  };

  void add_plane(int64_t frequency, Wave input, Wave weight, Wave output) {
    const auto period = static_cast<double>(inputs_);
    for (int64_t n = 0; n < inputs_; ++n) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(frequency * n % inputs_) / period;
      const auto sample = [cosine = std::cos(angle), sine = std::sin(angle)](Wave wave) {
        return wave.cosine * cosine + wave.sine * sine;
      };
      input_.push_back(static_cast<float>(sample(input)));
      if (n < taps_) weight_.push_back(static_cast<float>(sample(weight)));
      if (n < outputs_) output_.push_back(static_cast<float>(sample(output) / period));
    }
  }

  int64_t taps_, inputs_, outputs_;
  std::vector<float> input_, weight_, output_;
};

// The frames of x or y that a tile covers. Padding is left out.
struct Window {
  Range frames;
  Range places;  // the same frames, counted from the start of the tile
};

struct Tiles {
  std::vector<Window> x, y;
};

Tiles cut_into_tiles(const Transform& transform, int64_t padding, const Layout& x_layout, const Layout& y_layout) {
  const auto window = [](const Layout& layout, int32_t sequence, int64_t start, int64_t size) {
    const Range places = Range{0, size} & (Range{0, layout.length(sequence)} + -start);
    return places.size() == 0 ? Window{} : Window{places + (layout.offset(sequence) + start), places};
  };
  Tiles tiles;
  for (int32_t sequence = 0; sequence < y_layout.count(); ++sequence) {
    for (int64_t start = 0; start < y_layout.length(sequence); start += transform.output().cols) {
      tiles.x.push_back(window(x_layout, sequence, start - padding, transform.input().cols));
      tiles.y.push_back(window(y_layout, sequence, start, transform.output().cols));
    }
  }
  return tiles;
}

// Some tiles of x or y in transformed form: [planes, tiles, width].
class Planes {
 public:
  Planes(CpuStream& stream, ConstMatrix basis, std::span<const Window> windows, int64_t width)
      : basis_(basis),
        windows_(windows),
        width_(width),
        tile_stride_(spread_stride(width)),
        plane_stride_(spread_stride(std::ssize(windows) * tile_stride_)),
        memory_(stream.allocate_array<float>(basis.rows * plane_stride_)) {}

  Matrix plane(int64_t index) const {
    return {memory_.as<float>() + index * plane_stride_, std::ssize(windows_), width_, tile_stride_};
  }

  // planes = basis frames
  void analyse(CpuStream& stream, ConstMatrix frames) const {
    for_each_tile(stream, [&](Window window, Range cols, Matrix tile, float* scratch) {
      const Packed packed(scratch, window.frames.size(), cols.size());
      pack(frames.row_range(window.frames).col_range(cols), Order::as_is, packed);
      multiply(basis_.col_range(window.places), Order::as_is, packed, {}, {}, tile);
    });
  }

  // frames = addend + basis^T planes
  void synthesise(CpuStream& stream, Addend addend, Matrix frames) const {
    for_each_tile(stream, [&](Window window, Range cols, Matrix tile, float* scratch) {
      const Packed packed(scratch, tile.rows, tile.cols);
      pack(tile, Order::as_is, packed);
      multiply(basis_.col_range(window.places), Order::transposed, packed, {},
               addend.from(window.frames.begin, cols.begin), frames.row_range(window.frames).col_range(cols));
    });
  }

 private:
  // Tasks divide the columns, since the windows of x overlap.
  template <class Visit>
  void for_each_tile(CpuStream& stream, const Visit& visit) const {
    const Split cols = Split::at_most({0, width_}, kTaskCols, micro_kernel().cols);
    stream.parallel_for_with_scratch(
        cols.count(), Packed::size(basis_.rows, kTaskCols), [&](int64_t task, float* scratch) {
          for (int64_t t = 0; t < std::ssize(windows_); ++t) {
            const Matrix tile = {memory_.as<float>() + t * tile_stride_, basis_.rows, width_, plane_stride_};
            visit(windows_[t], cols[task], tile.col_range(cols[task]), scratch);
          }
        });
  }

  ConstMatrix basis_;
  std::span<const Window> windows_;
  int64_t width_, tile_stride_, plane_stride_;
  Buffer memory_;
};

// Calls work(x planes, y planes), both uninitialised, for each group of tiles.
template <class Args, class Work>
void for_each_group(CpuStream& stream, const Args& a, const Transform& transform, const Work& work) {
  const Tiles tiles = cut_into_tiles(transform, a.shape.time.padding, a.x_layout, a.y_layout);
  const Split groups = Split::at_most({0, std::ssize(tiles.x)}, kTilesAtOnce);
  for (int64_t index = 0; index < groups.count(); ++index) {
    const Range group = groups[index];
    work(Planes(stream, transform.input(), std::span(tiles.x).subspan(group.begin, group.size()), a.x.cols),
         Planes(stream, transform.output(), std::span(tiles.y).subspan(group.begin, group.size()),
                int64_t{a.shape.out_bins()} * a.shape.out_channels));
  }
}

BinConv plane_conv(const ConvShape& shape) {
  return {shape.freq, shape.in_bins, shape.in_channels, shape.out_channels};
}

// [planes, a plane's weights in the order that `index_of` gives]
template <class IndexOf>
Buffer transform_weights(CpuStream& stream, const ConvShape& shape, In weight, const Transform& transform,
                         const IndexOf& index_of) {
  const int64_t count = plane_conv(shape).weight_count();
  const Buffer by_tap = stream.allocate_array<float>(shape.time.kernel * count);
  const Matrix taps = {by_tap.as<float>(), shape.time.kernel, count};
  const float* from = weight.as<float>();
  for_each_weight(stream, shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    taps.row(j)[index_of(i, c, o)] = from[index];
  });
  Buffer planes = stream.allocate_array<float>(transform.planes() * count);
  multiply(stream, transform.weight(), taps, Order::as_is, Precision::fp32, {},
           {planes.as<float>(), transform.planes(), count});
  return planes;
}

}  // namespace

void fourier_conv(CpuStream& stream, const Conv2dForward& a) {
  const Transform transform(a.shape.time.kernel);
  const BinConv conv = plane_conv(a.shape);
  const auto packed = WeightCache::packed(stream, a.cache, Precision::fp32, [&] {
    Buffer memory = stream.allocate_array<float>(transform.planes() * conv.forward_size());
    const Buffer weights =
        transform_weights(stream, a.shape, a.weight, transform,
                          [&](int64_t i, int64_t c, int64_t o) { return conv.forward_index(i, c, o); });
    stream.parallel_for(transform.planes(), [&](int64_t p) {
      conv.pack_forward(weights.as<float>() + p * conv.weight_count(), memory.as<float>() + p * conv.forward_size());
    });
    return memory;
  });
  const Buffer bias = stream.allocate_array<float>(conv.out_width());
  for (int64_t bin = 0; bin < a.shape.out_bins(); ++bin) {
    std::copy_n(a.bias.as<float>(), a.shape.out_channels, bias.as<float>() + bin * a.shape.out_channels);
  }

  for_each_group(stream, a, transform, [&](const Planes& x, const Planes& y) {
    x.analyse(stream, matrix_of(a.x));
    stream.parallel_for(transform.planes(), [&](int64_t p) {
      conv.forward(x.plane(p), packed->as<float>() + p * conv.forward_size(), {}, y.plane(p));
    });
    y.synthesise(stream, Addend::bias(bias.as<float>()), matrix_of(a.y));
  });
}

// Every stage of the forward pass is linear, so this is their transposes in reverse order.
void fourier_conv(CpuStream& stream, const Conv2dBackward& a) {
  const Transform transform(a.shape.time.kernel);
  const BinConv conv = plane_conv(a.shape);
  const int64_t planes = transform.planes(), count = conv.weight_count();
  Buffer weights;
  if (a.dx.given()) {
    weights = transform_weights(stream, a.shape, a.weight, transform,
                                [&](int64_t i, int64_t c, int64_t o) { return conv.backward_index(i, c, o); });
    stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  }
  const Buffer dplanes = stream.allocate_array<float>(planes * count);
  stream.zero(dplanes.data(), dplanes.bytes());

  const int64_t scratch_size = std::max(conv.gradient_scratch_size(kTilesAtOnce), conv.backward_size());
  for_each_group(stream, a, transform, [&](const Planes& x, const Planes& dy) {
    x.analyse(stream, matrix_of(a.x));
    dy.analyse(stream, matrix_of(a.dy));
    stream.parallel_for_with_scratch(planes, scratch_size, [&](int64_t p, float* scratch) {
      conv.add_weight_gradient(x.plane(p), dy.plane(p), scratch, dplanes.as<float>() + p * count);
      if (!a.dx.given()) return;
      conv.pack_backward(weights.as<float>() + p * count, scratch);
      conv.input_gradient(dy.plane(p), scratch, x.plane(p));
    });
    if (a.dx.given()) x.synthesise(stream, Addend::of(matrix_of(a.dx)), matrix_of(a.dx));
  });

  const Buffer by_tap = stream.allocate_array<float>(a.shape.time.kernel * count);
  const Matrix dtaps = {by_tap.as<float>(), a.shape.time.kernel, count};
  stream.zero(by_tap.data(), by_tap.bytes());
  add_transposed_product(stream, transform.weight(), ConstMatrix{dplanes.as<float>(), planes, count}, dtaps);
  float* dweight = a.dweight.as<float>();
  for_each_weight(stream, a.shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    dweight[index] += dtaps.row(j)[conv.forward_index(i, c, o)];
  });
}

}  // namespace ds::kernels::cpu
