#pragma once

#include <cstdint>

#include "kernels/base/cpu/matrix.h"

namespace ds::kernels::cpu {

// A processor does not foresee short runs that lie far apart, such as a few columns of each row.
inline void prefetch_run(const void* first, int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  for (int64_t at = 0; at < bytes; at += kLineBytes) __builtin_prefetch(static_cast<const char*>(first) + at, 0, 2);
}
// How far ahead a loop that only converts its rows asks for them.
constexpr int64_t kRowsAhead = 6;

// Brings some rows into the second-level cache in many small steps, so that memory works while the arithmetic does.
class ReadAhead {
 public:
  ReadAhead() = default;
  ReadAhead(const char* first, int64_t rows, int64_t row_bytes, int64_t stride_bytes, int64_t steps)
      : row_(first),
        rows_left_(rows),
        row_bytes_(row_bytes),
        stride_bytes_(stride_bytes),
        rows_in_step_(ceil_div(rows, steps)) {}

  void step() {
    for (int64_t r = 0; r < rows_in_step_ && rows_left_ > 0; ++r, --rows_left_, row_ += stride_bytes_)
      prefetch_run(row_, row_bytes_);
  }

 private:
  const char* row_ = nullptr;
  int64_t rows_left_ = 0, row_bytes_ = 0, stride_bytes_ = 0, rows_in_step_ = 0;
};

}  // namespace ds::kernels::cpu
