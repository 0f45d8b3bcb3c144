// A task takes a query through the whole formula, so that its [frames, width] values stay in the cache. The location
// filter is a matrix product too: a matrix with a row stride of 1 over the padded weights has each frame's taps in a
// row.
#include <algorithm>
#include <initializer_list>
#include <utility>

#include "kernels/base/cpu/gemm.h"
#include "kernels/base/cpu/row_sums.h"
#include "kernels/rnn_attention/cpu_loops.h"

namespace ds::kernels {

using namespace cpu;

namespace {

// Hands out the parts of a task's scratch memory.
class Scratch {
 public:
  explicit Scratch(float* memory) : next_(memory) {}

  static int64_t room_for(std::initializer_list<int64_t> parts) {
    int64_t floats = 0;
    for (const int64_t part : parts) floats += round_up(part, kLineFloats);
    return floats;
  }

  float* floats(int64_t count) { return std::exchange(next_, next_ + round_up(count, kLineFloats)); }
  Matrix matrix(int64_t rows, int64_t cols) { return {floats(rows * cols), rows, cols}; }
  Packed packed(ConstMatrix from) {
    const Packed to(floats(Packed::size(from.rows, from.cols)), from.rows, from.cols);
    pack(from, Order::as_is, to);
    return to;
  }

 private:
  float* next_;
};

struct PackedWeight {
  PackedWeight(CpuStream& stream, const In& weight, Order order) {
    if (!weight.given()) return;
    const int64_t depth = order == Order::as_is ? weight.rows : weight.cols, cols = weight.size() / depth;
    memory = stream.allocate_array<float>(Packed::size(depth, cols));
    packed = Packed(memory.as<float>(), depth, cols);
    pack(matrix_of(weight), order, packed);
  }

  Buffer memory;
  Packed packed;
};

// What one query finds at its frames. Without a location, there is only u.
struct Located {
  ConstMatrix windows;  // [frames, taps] of the previous weights
  ConstMatrix f;
  ConstMatrix u;  // keys + f mix^T
};

class Locator {
 public:
  Locator(CpuStream& stream, const AdditiveOperands<In>& x)
      : x_(x), filters_(stream, x.filters, Order::transposed), mix_(stream, x.mix, Order::transposed) {}

  int64_t room_for(int64_t frames) const {
    return Scratch::room_for({frames + x_.filters.cols, frames * x_.mix.cols, frames * x_.keys.cols});
  }

  // `u` is filled only if there is a location.
  Located operator()(const FrameQuery& query, Scratch& scratch, Matrix u) const {
    const ConstMatrix keys = matrix_of(x_.keys).row_range(frames_of(query));
    if (!x_.filters.given()) return {.windows = {}, .f = {}, .u = keys};
    const int64_t frames = query.frames, taps = x_.filters.cols, reach = taps / 2;
    float* padded = scratch.floats(frames + taps);
    std::fill_n(padded, frames + taps, 0.0F);
    std::copy_n(x_.previous.as<float>() + query.first_pair, frames, padded + reach);
    const ConstMatrix windows{padded, frames, taps, 1};
    const Matrix f = scratch.matrix(frames, x_.mix.cols);
    const Range used = Range{reach - frames + 1, reach + frames} & Range{0, taps};  // the others see only padding
    multiply(windows.col_range(used), Order::as_is, filters_.packed, {.row = used.begin}, {}, f);
    multiply(f, Order::as_is, mix_.packed, {}, Addend::of(keys), u);
    return {windows, f, u};
  }

 private:
  const AdditiveOperands<In>& x_;
  PackedWeight filters_, mix_;
};

// Takes du back through the mix and the filters.
class LocationGradient {
 public:
  LocationGradient(CpuStream& stream, const AdditiveOperands<In>& x)
      : channels_(x.mix.cols),
        taps_(x.filters.cols),
        filters_(stream, x.filters, Order::as_is),
        mix_(stream, x.mix, Order::as_is) {}

  int64_t room_for(int64_t frames) const {
    return Scratch::room_for(
        {frames * channels_, frames * taps_, Packed::size(frames, channels_), Packed::size(frames, taps_)});
  }

  // Sets all three results.
  void operator()(const Located& at, ConstMatrix du, Scratch& scratch, float* dprevious, float* dfilters,
                  float* dmix) const {
    const int64_t frames = du.rows, reach = taps_ / 2;
    const Matrix df = scratch.matrix(frames, channels_), dwindows = scratch.matrix(frames, taps_);
    multiply(du, Order::as_is, mix_.packed, {}, {}, df);
    multiply(du, Order::transposed, scratch.packed(at.f), {}, {}, {dmix, du.cols, channels_});
    multiply(df, Order::transposed, scratch.packed(at.windows), {}, {}, {dfilters, channels_, taps_});
    multiply(df, Order::as_is, filters_.packed, {}, {}, dwindows);
    std::fill_n(dprevious, frames, 0.0F);
    for (int64_t t = 0; t < frames; ++t) {
      const Range seen = Range{t - reach, t + reach + 1} & Range{0, frames};
      const float* row = dwindows.row(t);
      for (int64_t s = seen.begin; s < seen.end; ++s) dprevious[s] += row[s - t + reach];
    }
  }

 private:
  int64_t channels_, taps_;
  PackedWeight filters_, mix_;
};

}  // namespace

void run(CpuStream& stream, const AdditiveScoresForward& a) {
  const QueryLoops loops = query_loops();
  const Locator locate(stream, a.x);
  stream.parallel_for_with_scratch(a.table.count, locate.room_for(a.table.longest), [&](int64_t q, float* memory) {
    const FrameQuery& query = a.table.queries[q];
    if (query.frames == 0) return;
    Scratch scratch(memory);
    const Matrix u = scratch.matrix(query.frames, a.x.keys.cols);
    loops.scores(locate(query, scratch, u).u, matrix_of(a.x.vectors).row(q), a.x.gain.as<float>(),
                 a.scores.as<float>() + query.first_pair);
  });
}

void run(CpuStream& stream, const AdditiveScoresBackward& a) {
  const QueryLoops loops = query_loops();
  const Locator locate(stream, a.x);
  const LocationGradient through_location(stream, a.x);
  const ConstMatrix vectors = matrix_of(a.x.vectors);
  const Matrix dkeys = matrix_of(a.dx.keys), dvectors = matrix_of(a.dx.vectors);
  const int64_t width = vectors.cols;

  // Each query has its own row of the parameters' gradients, so that they are summed in a fixed order.
  const Range gain = {0, width}, filters = Range{0, a.x.filters.size()} + gain.end;
  const Range mix = Range{0, a.x.mix.size()} + filters.end;
  const Buffer parts_memory = stream.allocate_array<float>(a.table.count * mix.end);
  const Matrix parts{parts_memory.as<float>(), a.table.count, mix.end};

  const auto differentiate = [&](int64_t q, Scratch scratch) {
    const FrameQuery& query = a.table.queries[q];
    float* part = parts.row(q);
    std::fill_n(part, parts.cols, 0.0F);
    std::fill_n(dvectors.row(q), width, 0.0F);
    if (query.frames == 0) return;
    const Matrix du = scratch.matrix(query.frames, width);
    const Located at = locate(query, scratch, du);
    const float* dscores = a.dscores.as<float>() + query.first_pair;
    for (int64_t t = 0; t < query.frames; ++t) {
      loops.score_gradient(width, at.u.row(t), vectors.row(q), a.x.gain.as<float>(), dscores[t], du.row(t),
                           dkeys.row(query.first_frame + t), dvectors.row(q), part + gain.begin);
    }
    if (!a.x.filters.given()) return;
    through_location(at, du, scratch, a.dx.previous.as<float>() + query.first_pair, part + filters.begin,
                     part + mix.begin);
  };
  const int64_t room = locate.room_for(a.table.longest) + through_location.room_for(a.table.longest);
  stream.parallel_for_with_scratch(a.table.count, room, [&](int64_t first, float* memory) {
    for (int64_t q = first; q < first + a.table.queries[first].leads; ++q) differentiate(q, Scratch(memory));
  });

  add_column_sums(stream, parts.col_range(gain), {a.dx.gain.as<float>()});
  if (!a.x.filters.given()) return;
  add_column_sums(stream, parts.col_range(filters), {a.dx.filters.as<float>()});
  add_column_sums(stream, parts.col_range(mix), {a.dx.mix.as<float>()});
}

}  // namespace ds::kernels
