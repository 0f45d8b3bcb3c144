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
      const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
      const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
      const Four pairs[4] = {low(x[0], x[2]), high(x[0], x[2]), low(x[1], x[3]), high(x[1], x[3])};
      for (int i = 0; i < 2; ++i) {
        const Four even = low(pairs[i], pairs[i + 2]), odd = high(pairs[i], pairs[i + 2]);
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
