// The register-blocked loop under every matrix product, in the form that suits this processor.
#pragma once

#include <cstdint>

#include "kernels/base/cpu/matrix.h"
#include "kernels/base/cpu/read_ahead.h"

namespace ds::kernels::cpu {

// Of a row that a kernel has turned into integers.
struct RowScale {
  float scale = 1;
  int32_t sum = 0;  // of the integers
};

// c[r, n] = addend[r, n] + sum over k of a[r, k] b[k, n], for a few rows. Each element's sum starts at zero and takes
// k in order, so its bits do not depend on the rows and columns computed beside it.
struct Strip {
  int64_t rows, cols, depth;
  const float* a;  // a[r, k] is at r * a_stride + k * a_step
  int64_t a_stride, a_step;
  const float* b;  // panels of [depth, MicroKernel::cols], padded with zeros
  int64_t panel_stride;
  const float* addend;  // null for none; may be c
  int64_t addend_stride;
  float* c;
  int64_t c_stride;
  const RowScale* row_scales;  // in int8
  ReadAhead* ahead;            // optional
};

using MultiplyStrip = void (*)(const Strip& strip);

constexpr int64_t kWidestPanel = 32;

struct MicroKernel {
  int64_t rows;  // the most that a strip may have
  int64_t cols;  // of a panel
  // These cut a matrix's columns into panels, one after another. The first two make panels of `cols` columns, from
  // the matrix or from its transpose. The third makes panels of `rows` columns: strips of a transposed left operand.
  void (*pack)(ConstMatrix from, float* to);
  void (*pack_transposed)(ConstMatrix from, float* to);
  void (*pack_left)(ConstMatrix from, float* to);
  // Here and above, a float may stand for any 32 bits.
  void (*transpose)(ConstMatrix from, Matrix to);
  // Makes each row of a panel two rows of 16-bit units: its low halves, and then its high ones.
  void (*split_halves)(const float* panel, int64_t rows, float* to);
  // Joins two rows of f32 or bf16 into one row of pairs of bf16, in each of the panels that they reach. The second may
  // be null, for zeros.
  void (*join_rows)(const void* low, const void* high, DType type, int64_t count, float* to, int64_t panel_stride);
};

const MicroKernel& micro_kernel();

}  // namespace ds::kernels::cpu
