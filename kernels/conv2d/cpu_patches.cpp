// A convolution as a product in bf16. A task gathers the patches under some places (a bin of a frame) as its rows. The
// input's gradient is a convolution of dy for each phase of the strides, by the taps that reach that phase.
#include <algorithm>
#include <vector>

#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/gemm.h"
#include "kernels/conv2d/cpu_methods.h"

namespace ds::kernels::cpu {
namespace {

using Half = uint16_t;
constexpr int64_t kTaskPlaces = 96;  // whole strips on every processor

// Along one axis, result i reads `taps` values from i * stride - padding on, and is written to first + i * step.
struct Sweep {
  int64_t taps, stride, padding;
  int64_t first = 0, step = 1;
  int64_t first_tap = 0, tap_step = 1;  // of the filter

  static Sweep forward(ConvAxis axis) { return {axis.kernel, axis.stride, axis.padding}; }
  static Sweep adjoint(ConvAxis axis, int64_t phase) {
    const int64_t lowest = (phase + axis.padding) % axis.stride;
    const int64_t taps = ceil_div(axis.kernel - lowest, axis.stride);
    return {taps,        1,           taps - 1 - (phase + axis.padding) / axis.stride,
            phase,       axis.stride, lowest + (taps - 1) * axis.stride,
            -axis.stride};
  }
  int64_t results(int64_t written_size) const { return ceil_div(written_size - first, step); }
};

// Frames of [bins, channels], rounded once.
struct Image {
  Image(CpuStream& stream, In values, const Layout& sequences, int64_t frame_bins)
      : memory(stream.allocate_array<Half>(values.size())),
        layout(sequences),
        bins(frame_bins),
        channels(values.cols / frame_bins) {
    stream.parallel_ranges(values.size(), 1, [&](Range part) {
      narrow(values.as<float>() + part.begin, part.size(), DType::bf16, memory.as<Half>() + part.begin);
    });
  }

  Buffer memory;
  const Layout& layout;
  int64_t bins, channels;
};

// Some results of one sequence, counted frame by frame.
struct Places {
  int32_t sequence;
  Range results;
};

class Patches {
 public:
  Patches(const Image& read, Sweep time, Sweep freq, const Layout& written, int64_t written_bins)
      : read_(read),
        time_(time),
        freq_(freq),
        written_(written),
        written_bins_(written_bins),
        bins_(freq.results(written_bins)) {}

  // A patch is [time taps, frequency taps, channels].
  int64_t depth() const { return time_.taps * freq_.taps * read_.channels; }
  int64_t row_floats() const { return spread_stride(ceil_div(depth(), 2)); }

  std::vector<Places> in_pieces(int64_t most) const {
    std::vector<Places> pieces;
    for (int32_t s = 0; s < written_.count(); ++s) {
      const Split parts = Split::at_most({0, time_.results(written_.length(s)) * bins_}, most, kTaskPlaces);
      for (int64_t i = 0; i < parts.count(); ++i) pieces.push_back({s, parts[i]});
    }
    return pieces;
  }

  int64_t place_written(int32_t sequence, int64_t result) const {
    const int64_t frame = written_.offset(sequence) + time_.first + result / bins_ * time_.step;
    return frame * written_bins_ + freq_.first + result % bins_ * freq_.step;
  }

  Factor rows_in(const float* memory, int64_t count) const {
    return {memory, DType::bf16, count, depth(), 2 * row_floats()};
  }

  Factor gather(Places places, float* memory) const {
    const int64_t channels = read_.channels, run = freq_.taps * channels;
    const Range frames{0, read_.layout.length(places.sequence)};
    for (int64_t r = 0; r < places.results.size(); ++r) {
      const int64_t result = places.results.begin + r;
      const int64_t frame = result / bins_ * time_.stride - time_.padding,
                    bin = result % bins_ * freq_.stride - freq_.padding;
      const Range in_time = Range{0, time_.taps} & (frames + -frame),
                  in_freq = Range{0, freq_.taps} & (Range{0, read_.bins} + -bin);
      Half* patch = reinterpret_cast<Half*>(memory + r * row_floats());
      if (in_time.size() < time_.taps || in_freq.size() < freq_.taps) std::fill_n(patch, depth(), Half{0});
      for (int64_t j = in_time.begin; in_freq.size() > 0 && j < in_time.end; ++j) {
        const int64_t place = (read_.layout.offset(places.sequence) + frame + j) * read_.bins + bin + in_freq.begin;
        std::copy_n(read_.memory.as<Half>() + place * channels, in_freq.size() * channels,
                    patch + j * run + in_freq.begin * channels);
      }
    }
    return rows_in(memory, places.results.size());
  }

  // Calls visit(index in PyTorch's weight, channel written, index in a patch) for each tap of these sweeps.
  template <class Visit>
  void for_each_tap(CpuStream& stream, const ConvShape& shape, bool adjoint, const Visit& visit) const {
    stream.parallel_ranges(adjoint ? shape.in_channels : shape.out_channels, depth(), [&](Range channels) {
      for (int64_t to = channels.begin; to < channels.end; ++to) {
        for (int64_t tap = 0, k = 0; tap < time_.taps * freq_.taps; ++tap) {
          const int64_t j = time_.first_tap + tap / freq_.taps * time_.tap_step,
                        i = freq_.first_tap + tap % freq_.taps * freq_.tap_step;
          for (int64_t from = 0; from < read_.channels; ++from) {
            const int64_t pair = adjoint ? from * shape.in_channels + to : to * shape.in_channels + from;
            visit((pair * shape.freq.kernel + i) * shape.time.kernel + j, to, k++);
          }
        }
      }
    });
  }

  Buffer packed_filters(CpuStream& stream, const ConvShape& shape, In weight, bool adjoint) const {
    const int64_t channels = adjoint ? shape.in_channels : shape.out_channels;
    const Buffer ordered = stream.allocate_array<float>(channels * depth());
    const Matrix filters{ordered.as<float>(), channels, depth()};
    const float* stored = weight.as<float>();
    for_each_tap(stream, shape, adjoint,
                 [&](int64_t index, int64_t to, int64_t k) { filters.row(to)[k] = stored[index]; });
    Buffer memory = stream.allocate_array<float>(Packed::size(depth(), channels, Precision::bf16));
    pack(stream, filters, Order::transposed, Packed(memory.as<float>(), depth(), channels, Precision::bf16));
    return memory;
  }

  void convolve(CpuStream& stream, const Buffer& filters, Addend bias, Out y) const {
    const int64_t channels = y.cols / written_bins_, sums_size = kTaskPlaces * spread_stride(channels);
    const Packed right(filters.as<float>(), depth(), channels, Precision::bf16);
    const Matrix all{y.as<float>(), y.rows * written_bins_, channels};
    const bool in_order = time_.step == 1 && freq_.step == 1;
    const std::vector<Places> tasks = in_pieces(kTaskPlaces);
    stream.parallel_for_with_scratch(
        std::ssize(tasks), sums_size + kTaskPlaces * row_floats(), [&](int64_t task, float* scratch) {
          const auto [sequence, results] = tasks[task];
          const Matrix sums = in_order ? all.row_range(results + place_written(sequence, 0))
                                       : Matrix{scratch, results.size(), channels, spread_stride(channels)};
          multiply(gather(tasks[task], scratch + sums_size), Order::as_is, right, {}, bias, sums);
          for (int64_t r = 0; !in_order && r < sums.rows; ++r)
            std::copy_n(sums.row(r), channels, all.row(place_written(sequence, results.begin + r)));
        });
  }

 private:
  const Image& read_;
  Sweep time_, freq_;
  const Layout& written_;
  int64_t written_bins_, bins_;
};

template <class Args>
Patches forward_patches(const Image& x, const Args& a) {
  return {x, Sweep::forward(a.shape.time), Sweep::forward(a.shape.freq), a.y_layout, a.shape.out_bins()};
}

void set_patch_input_gradient(CpuStream& stream, const Conv2dBackward& a) {
  const Image dy(stream, a.dy, a.y_layout, a.shape.out_bins());
  for (int64_t t = 0; t < a.shape.time.stride; ++t) {
    for (int64_t f = 0; f < a.shape.freq.stride; ++f) {
      const Patches patches(dy, Sweep::adjoint(a.shape.time, t), Sweep::adjoint(a.shape.freq, f), a.x_layout,
                            a.shape.in_bins);
      patches.convolve(stream, patches.packed_filters(stream, a.shape, a.weight, /*adjoint=*/true), {}, a.dx);
    }
  }
}

void add_patch_weight_gradient(CpuStream& stream, const Conv2dBackward& a) {
  constexpr int64_t kPlacesAtOnce = 10 * kTaskPlaces;
  const Image x(stream, a.x, a.x_layout, a.shape.in_bins);
  const Patches patches = forward_patches(x, a);
  const ConstMatrix dy{a.dy.as<float>(), a.dy.rows * a.shape.out_bins(), a.shape.out_channels};
  const Buffer rows = stream.allocate_array<float>(kPlacesAtOnce * patches.row_floats());
  const Buffer memory = stream.allocate_array<float>(a.weight.size());
  stream.zero(memory.data(), a.weight.size() * sizeof(float));
  const Matrix dfilters{memory.as<float>(), dy.cols, patches.depth()};
  for (const Places& places : patches.in_pieces(kPlacesAtOnce)) {
    stream.parallel_ranges(places.results.size(), patches.depth(), [&](Range some) {
      patches.gather({places.sequence, some + places.results.begin},
                     rows.as<float>() + some.begin * patches.row_floats());
    });
    add_transposed_product(stream, dy.row_range(places.results + patches.place_written(places.sequence, 0)),
                           patches.rows_in(rows.as<float>(), places.results.size()), dfilters, Precision::bf16);
  }
  float* dweight = a.dweight.as<float>();
  patches.for_each_tap(stream, a.shape, /*adjoint=*/false,
                       [&](int64_t index, int64_t to, int64_t k) { dweight[index] += dfilters.row(to)[k]; });
}

}  // namespace

void patch_conv(CpuStream& stream, const Conv2dForward& a) {
  const Image x(stream, a.x, a.x_layout, a.shape.in_bins);
  const Patches patches = forward_patches(x, a);
  const auto filters = WeightCache::packed(stream, a.cache, Precision::bf16, [&] {
    return patches.packed_filters(stream, a.shape, a.weight, /*adjoint=*/false);
  });
  patches.convolve(stream, *filters, Addend::bias(a.bias.as<float>()), a.y);
}

void patch_conv(CpuStream& stream, const Conv2dBackward& a) {
  if (a.dx.given()) set_patch_input_gradient(stream, a);
  add_patch_weight_gradient(stream, a);
}

}  // namespace ds::kernels::cpu
