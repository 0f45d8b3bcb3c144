// A task gathers the input frames under each of a few output frames into one row of [bins, time taps, channels]. The
// time taps have then become channels.
#include <algorithm>

#include "kernels/base/sequence_of.h"
#include "kernels/conv2d/cpu_bin_conv.h"
#include "kernels/conv2d/cpu_methods.h"

namespace ds::kernels::cpu {
namespace {

constexpr int64_t kForwardFrames = 24;   // whole strips on every processor
constexpr int64_t kBackwardFrames = 96;  // the depth of the weight gradient's products
constexpr int64_t kMostPartials = 64;

class Unfolding {
 public:
  Unfolding(const ConvShape& shape, const Layout& x_layout, const Layout& y_layout)
      : shape_(shape),
        x_layout_(x_layout),
        y_layout_(y_layout),
        conv_(shape.freq, shape.in_bins, int64_t{shape.time.kernel} * shape.in_channels, shape.out_channels) {}

  const BinConv& conv() const { return conv_; }
  int64_t channel(int64_t time_tap, int64_t in_channel) const { return time_tap * shape_.in_channels + in_channel; }
  int64_t stride() const { return spread_stride(conv_.in_width()); }

  Matrix gather(ConstMatrix x, Range frames, float* memory) const {
    const Matrix rows = {memory, frames.size(), conv_.in_width(), stride()};
    for (int64_t r = 0; r < rows.rows; ++r) {
      const Window window = window_of(frames.begin + r);
      if (window.taps.size() < shape_.time.kernel) std::fill_n(rows.row(r), rows.cols, 0.0F);
      pair_up(window, x, rows.row(r), [](float frame, float& unfolded) { unfolded = frame; });
    }
    return rows;
  }

  void scatter_add(ConstMatrix rows, Range frames, Matrix dx) const {
    for (int64_t r = 0; r < rows.rows; ++r) {
      pair_up(window_of(frames.begin + r), dx, rows.row(r), [](float& frame, float unfolded) { frame += unfolded; });
    }
  }

 private:
  struct Window {
    int64_t first_frame;  // under tap 0
    Range taps;           // that fall inside the sequence
  };

  Window window_of(int64_t out_frame) const {
    const int32_t sequence = sequence_of(y_layout_, out_frame);
    const int64_t start = (out_frame - y_layout_.offset(sequence)) * shape_.time.stride - shape_.time.padding;
    return {x_layout_.offset(sequence) + start,
            Range{0, shape_.time.kernel} & (Range{0, x_layout_.length(sequence)} + -start)};
  }

  template <class Frames, class Float, class Visit>
  void pair_up(Window window, Frames frames, Float* row, const Visit& visit) const {
    const int64_t bins = shape_.in_bins, channels = shape_.in_channels, step = shape_.time.kernel * channels;
    for (int64_t tap = window.taps.begin; tap < window.taps.end; ++tap) {
      auto* __restrict frame = frames.row(window.first_frame + tap);
      Float* __restrict unfolded = row + tap * channels;
      if (channels == 1) {  // a spectrogram, where the inner loop would be all overhead
        for (int64_t bin = 0; bin < bins; ++bin) visit(frame[bin], unfolded[bin * step]);
        continue;
      }
      for (int64_t bin = 0; bin < bins; ++bin) {
        for (int64_t c = 0; c < channels; ++c) visit(frame[bin * channels + c], unfolded[bin * step + c]);
      }
    }
  }

  ConvShape shape_;
  const Layout& x_layout_;
  const Layout& y_layout_;
  BinConv conv_;
};

enum class Pass { forward, backward };

Buffer pack_weights(CpuStream& stream, const ConvShape& shape, In weight, const Unfolding& unfolding, Pass pass) {
  const BinConv& conv = unfolding.conv();
  const bool forward = pass == Pass::forward;
  const Buffer memory = stream.allocate_array<float>(conv.weight_count());
  const float* from = weight.as<float>();
  float* ordered = memory.as<float>();
  for_each_weight(stream, shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    const int64_t in = unfolding.channel(j, c);
    ordered[forward ? conv.forward_index(i, in, o) : conv.backward_index(i, in, o)] = from[index];
  });
  Buffer packed = stream.allocate_array<float>(forward ? conv.forward_size() : conv.backward_size());
  forward ? conv.pack_forward(ordered, packed.as<float>()) : conv.pack_backward(ordered, packed.as<float>());
  return packed;
}

}  // namespace

void direct_conv(CpuStream& stream, const Conv2dForward& a) {
  const Unfolding unfolding(a.shape, a.x_layout, a.y_layout);
  const BinConv& conv = unfolding.conv();
  const auto packed = WeightCache::packed(stream, a.cache, Precision::fp32, [&] {
    return pack_weights(stream, a.shape, a.weight, unfolding, Pass::forward);
  });
  const Split blocks = Split::at_most({0, a.y.rows}, kForwardFrames, /*unit=*/kForwardFrames);
  stream.parallel_for_with_scratch(
      blocks.count(), kForwardFrames * unfolding.stride(), [&](int64_t block, float* scratch) {
        conv.forward(unfolding.gather(matrix_of(a.x), blocks[block], scratch), packed->as<float>(),
                     Addend::bias(a.bias.as<float>()), matrix_of(a.y).row_range(blocks[block]));
      });
}

// Each part of the output frames has a weight gradient of its own, and these are added in order.
void direct_conv(CpuStream& stream, const Conv2dBackward& a) {
  const Unfolding unfolding(a.shape, a.x_layout, a.y_layout);
  const BinConv& conv = unfolding.conv();
  Buffer packed;
  if (a.dx.given()) {
    packed = pack_weights(stream, a.shape, a.weight, unfolding, Pass::backward);
    stream.zero(a.dx.data, a.dx.size() * sizeof(float));
  }

  const int64_t wanted = std::min(round_up(ceil_div(a.dy.rows, kBackwardFrames), 4), kMostPartials);
  const Split parts = Split::into({0, a.dy.rows}, wanted, /*unit=*/a.shape.time.kernel);
  const int64_t partial_size = round_up(conv.weight_count(), kLineFloats);
  const Buffer partials = stream.allocate_array<float>(parts.count() * partial_size);
  const int64_t rows_size = kBackwardFrames * unfolding.stride();
  const auto run_part = [&](int64_t part, float* scratch) {
    float* dweights = partials.as<float>() + part * partial_size;
    std::fill_n(dweights, partial_size, 0.0F);
    const Split blocks = Split::at_most(parts[part], kBackwardFrames);
    for (int64_t block = 0; block < blocks.count(); ++block) {
      const ConstMatrix dy = matrix_of(a.dy).row_range(blocks[block]);
      const Matrix rows = unfolding.gather(matrix_of(a.x), blocks[block], scratch);
      conv.add_weight_gradient(rows, dy, scratch + rows_size, dweights);
      if (!a.dx.given()) continue;
      conv.input_gradient(dy, packed.as<float>(), rows);
      unfolding.scatter_add(rows, blocks[block], matrix_of(a.dx));
    }
  };
  // A part is at least a kernel long, so only neighbours add into the same frames of dx: they take turns.
  const int64_t turns = a.dx.given() ? 2 : 1;
  for (int64_t turn = 0; turn < turns; ++turn) {
    stream.parallel_for_with_scratch(ceil_div(parts.count() - turn, turns),
                                     rows_size + conv.gradient_scratch_size(kBackwardFrames),
                                     [&](int64_t task, float* scratch) { run_part(task * turns + turn, scratch); });
  }

  if (parts.count() == 0) return;
  float* total = partials.as<float>();
  stream.parallel_ranges(partial_size, parts.count(), [&](Range range) {
    for (int64_t part = 1; part < parts.count(); ++part) {
      for (int64_t i = range.begin; i < range.end; ++i) total[i] += total[part * partial_size + i];
    }
  });
  float* dweight = a.dweight.as<float>();
  for_each_weight(stream, a.shape, [&](int64_t index, int64_t o, int64_t c, int64_t i, int64_t j) {
    dweight[index] += total[conv.forward_index(i, unfolding.channel(j, c), o)];
  });
}

}  // namespace ds::kernels::cpu
