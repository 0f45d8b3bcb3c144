#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/conv2d/cuda_methods.h"

namespace ds::kernels::cuda {
namespace {

constexpr int64_t kScratchFloats = int64_t{32} << 20;

// Rounds up to one of eight sizes in each octave, which wastes at most an eighth.
int64_t bucket(int64_t frames) {
  const auto unit = std::max<int64_t>(std::bit_floor(static_cast<uint64_t>(frames)) / 8, 8);
  return (frames + unit - 1) / unit * unit;
}

// The output frames that an utterance takes up. The zeros that precede the next one also pad this one's end, and no
// filter that gives one of its outputs reaches past them.
int64_t slot_frames(const ConvAxis& time, int64_t in_frames, int64_t out_frames) {
  const int64_t for_input = (time.padding + in_frames + time.stride - 1) / time.stride;
  const int64_t for_filter = out_frames - 1 + strides_spanned(time) - time.padding / time.stride;
  return std::max({out_frames, for_input, for_filter});
}

}  // namespace

Timeline::Timeline(CudaStream& stream, const ConvAxis& time, const Layout& x_layout, const Layout& y_layout,
                   int64_t floats_per_frame, bool bucketed) {
  std::vector<int32_t> x_rows, y_rows;
  const auto extend_to = [&](int64_t out_frames) {
    y_rows.resize(out_frames, -1);
    x_rows.resize((out_frames + strides_spanned(time) - 1) * time.stride, -1);
  };
  for (int32_t s = 0; s < x_layout.count(); ++s) {
    if (y_layout.length(s) == 0) continue;
    const auto start = static_cast<int64_t>(y_rows.size());
    extend_to(start + slot_frames(time, x_layout.length(s), y_layout.length(s)));
    const auto input = x_rows.begin() + start * time.stride + time.padding;
    std::iota(input, input + x_layout.length(s), x_layout.offset(s));
    std::iota(y_rows.begin() + start, y_rows.begin() + start + y_layout.length(s), y_layout.offset(s));
  }

  const auto used = static_cast<int64_t>(y_rows.size());
  const int64_t count = (used * floats_per_frame + kScratchFloats - 1) / kScratchFloats;
  const int64_t even_share = (used + count - 1) / count;
  const int64_t out_frames = bucketed ? bucket(even_share) : even_share;
  extend_to((used + out_frames - 1) / out_frames * out_frames);
  x_rows_ = stream.table<int32_t>(x_rows);
  y_rows_ = stream.table<int32_t>(y_rows);
  for (int64_t start = 0; start < used; start += out_frames) {
    stretches_.push_back({.in_frames = static_cast<int32_t>((out_frames + strides_spanned(time) - 1) * time.stride),
                          .out_frames = static_cast<int32_t>(out_frames),
                          .x_rows = x_rows_.as<int32_t>() + start * time.stride,
                          .y_rows = y_rows_.as<int32_t>() + start});
  }
}

}  // namespace ds::kernels::cuda
