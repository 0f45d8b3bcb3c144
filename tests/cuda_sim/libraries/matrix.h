// The stand-ins' one matrix product. It keeps Eigen in one file.
#pragma once

#include <cstdint>

namespace ds::sim {

// Row-major, or the transpose of that.
struct Operand {
  const float* data;
  int64_t rows, cols, stride;  // as stored
  bool transposed = false;

  Operand t() const { return {data, rows, cols, stride, !transposed}; }
};

enum class Precision { f32, tf32 };

// c += alpha a b, for a row-major c. The sums are in double, so that their order hardly matters. TF32 first cuts the
// factors to 10 bits of fraction.
void add_product(float* c, int64_t c_stride, Operand a, Operand b, Precision precision, float alpha = 1);

}  // namespace ds::sim
