#pragma once

#include <cstdint>

#include "kernels/base/cpu/matrix.h"

namespace ds::kernels::cpu {

// A processor does not foresee short runs that lie far apart, such as a few columns of each row.
inline void prefetch_run(const void* first, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += kLineBytes) __builtin_prefetch(static_cast<const char*>(first) + at, 0, 2);
}
// How far ahead a loop that only converts its rows asks for them.
constexpr int64_t kRowsAhead = 6;

// Brings some rows into the second-level cache a few lines at a time, so that memory works while the arithmetic does.
// A processor drops most of a long burst of such requests.
class ReadAhead {
 public:
  // A product's loop takes a step each time that it has gone through so many words of the depth.
  static constexpr int64_t kStepWords = 16;

  ReadAhead() = default;
  ReadAhead(const char* first, int64_t rows, int64_t row_bytes, int64_t stride_bytes, int64_t steps)
      : next_(first),
        row_end_(first + row_bytes),
        row_bytes_(row_bytes),
        stride_bytes_(stride_bytes),
        lines_left_(rows * ceil_div(row_bytes, kLineBytes)),
        lines_in_step_(ceil_div(lines_left_, steps)) {}

  [[gnu::always_inline]] void step() {
    const int64_t lines = std::min(lines_in_step_, lines_left_);
    lines_left_ -= lines;
    for (int64_t line = 0; line < lines; ++line) {
      __builtin_prefetch(next_, 0, 2);
      next_ += kLineBytes;
      if (next_ < row_end_) continue;
      row_end_ += stride_bytes_;
      next_ = row_end_ - row_bytes_;
    }
  }

 private:
  const char *next_ = nullptr, *row_end_ = nullptr;
  int64_t row_bytes_ = 0, stride_bytes_ = 0, lines_left_ = 0, lines_in_step_ = 0;
};

}  // namespace ds::kernels::cpu
