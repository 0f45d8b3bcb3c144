#pragma once

#include <cstdint>
#include <cstring>

namespace ds {

// to[c, r] = from[r, c], in blocks of 4 x 4.
inline void transpose_floats(const float* from, int64_t from_stride, int64_t rows, int64_t cols, float* to,
                             int64_t to_stride) {
  using Four = float __attribute__((vector_size(4 * sizeof(float))));
  const int64_t whole_rows = rows / 4 * 4, whole_cols = cols / 4 * 4;
  for (int64_t r = 0; r < whole_rows; r += 4) {
    for (int64_t c = 0; c < whole_cols; c += 4) {
      Four x[4];
      for (int i = 0; i < 4; ++i) std::memcpy(&x[i], from + (r + i) * from_stride + c, sizeof(Four));
      const Four pairs[4] = {
          __builtin_shufflevector(x[0], x[1], 0, 4, 1, 5), __builtin_shufflevector(x[0], x[1], 2, 6, 3, 7),
          __builtin_shufflevector(x[2], x[3], 0, 4, 1, 5), __builtin_shufflevector(x[2], x[3], 2, 6, 3, 7)};
      for (int i = 0; i < 2; ++i) {
        const Four even = __builtin_shufflevector(pairs[i], pairs[i + 2], 0, 1, 4, 5);
        const Four odd = __builtin_shufflevector(pairs[i], pairs[i + 2], 2, 3, 6, 7);
        std::memcpy(to + (c + 2 * i) * to_stride + r, &even, sizeof even);
        std::memcpy(to + (c + 2 * i + 1) * to_stride + r, &odd, sizeof odd);
      }
    }
  }
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = r < whole_rows ? whole_cols : 0; c < cols; ++c) to[c * to_stride + r] = from[r * from_stride + c];
  }
}

}  // namespace ds
