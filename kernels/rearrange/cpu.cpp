// Memory bounds these loops, so the compiler's baseline vectors are enough.
#include <algorithm>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/sequence_of.h"
#include "kernels/rearrange/max_pool.h"
#include "kernels/rearrange/rearrange.h"

namespace ds::kernels {

using namespace cpu;

namespace {

void add_into(const float* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; ++i) to[i] += from[i];
}

void pool_frame(const float* x, int64_t x_width, int64_t next_frame, int64_t channels, int64_t y_width,
                float* __restrict y, uint8_t* __restrict winners) {
  for (int64_t first = 0; first < y_width; first += channels) {
    const int64_t next_bin = 2 * first + channels < x_width ? channels : 0;
    for (int64_t k = first; k < first + channels; ++k) {
      const PoolWinner winner = pool_block(x + first + k, next_bin, next_frame);
      y[k] = winner.value;
      if (winners != nullptr) winners[k] = static_cast<uint8_t>(winner.place);
    }
  }
}

void pass_to_winners(const float* dy, const uint8_t* winners, int64_t place, int64_t count, float* __restrict dx) {
  const auto wanted = static_cast<uint8_t>(place);
  for (int64_t c = 0; c < count; ++c) {
    const float gradient = dy[c];
    dx[c] = winners[c] == wanted ? gradient : 0.0F;
  }
}

}  // namespace

void run(CpuStream& stream, const TakeRows& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(y.rows, y.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      a.rows[r] < 0 ? std::fill_n(y.row(r), y.cols, 0.0F) : std::copy_n(x.row(a.rows[r]), y.cols, y.row(r));
    }
  });
}

// Each row of y belongs to one task, so its terms keep their order however many tasks there are.
void run(CpuStream& stream, const AddToRows& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  const int64_t tasks = std::min<int64_t>(ceil_div(a.x.size(), CpuStream::kTaskElements), stream.threads());
  stream.parallel_for(tasks, [&](int64_t task) {
    for (int64_t r = 0; r < x.rows; ++r) {
      if (a.rows[r] >= 0 && a.rows[r] % tasks == task) add_into(x.row(r), x.cols, y.row(a.rows[r]));
    }
  });
}

void run(CpuStream& stream, const CopyColumns& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(y.rows, a.count, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      if (a.add) {
        add_into(x.row(r) + a.x_first, a.count, y.row(r) + a.y_first);
      } else {
        std::copy_n(x.row(r) + a.x_first, a.count, y.row(r) + a.y_first);
      }
    }
  });
}

void run(CpuStream& stream, const MaxPoolForward& a) {
  const ConstMatrix x = matrix_of(a.x);
  const Matrix y = matrix_of(a.y);
  stream.parallel_ranges(y.rows, 2 * x.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const int32_t s = sequence_of(a.y_layout, r);
      const int64_t frame = 2 * (r - a.y_layout.offset(s));
      pool_frame(x.row(a.x_layout.offset(s) + frame), x.cols, frame + 1 < a.x_layout.length(s) ? x.cols : 0, a.channels,
                 y.cols, y.row(r), a.winners != nullptr ? a.winners + r * y.cols : nullptr);
    }
  });
}

void run(CpuStream& stream, const MaxPoolBackward& a) {
  const Matrix dx = matrix_of(a.dx);
  stream.parallel_ranges(dx.rows, dx.cols, [&](Range rows) {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const int32_t s = sequence_of(a.x_layout, r);
      const int64_t frame = r - a.x_layout.offset(s);
      const int64_t pooled = frame / 2 < a.y_layout.length(s) ? std::min(dx.cols, 2 * a.dy.cols) : 0;
      for (int64_t bin = 0; bin * a.channels < pooled; ++bin) {
        const int64_t block = (a.y_layout.offset(s) + frame / 2) * a.dy.cols + bin / 2 * a.channels;
        pass_to_winners(a.dy.as<float>() + block, a.winners + block, frame % 2 * 2 + bin % 2, a.channels,
                        dx.row(r) + bin * a.channels);
      }
      std::fill(dx.row(r) + pooled, dx.row(r) + dx.cols, 0.0F);
    }
  });
}

}  // namespace ds::kernels
