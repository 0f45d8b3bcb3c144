// A block of a product's left operand, as the words that a narrow ProductKernel reads.
#pragma once

#include "kernels/base/cpu/packed.h"

namespace ds::kernels::cpu {

// Some rows of a left operand, in the form that its kernel reads.
struct ReadyRows {
  const float* data;
  int64_t stride, step = 1;
  const RowScale* scales = nullptr;
};

struct LeftWords {
  float* data;
  int64_t stride;
  RowScale* scales;  // one for each row

  static int64_t stride_for(const ProductKernel& kernel, int64_t depth) { return spread_stride(kernel.words(depth)); }
  LeftWords from_row(int64_t row) const { return {data + row * stride, stride, scales + row}; }
  ReadyRows ready() const { return {data, stride, 1, scales}; }
};

// Whether the kernel does best to read this matrix where it lies.
bool is_words(const Factor& a, Precision precision);

// `from` is f32 or bf16, and has up to kNarrowDepth columns.
void narrow_rows(const Factor& from, Precision precision, LeftWords to);
// The same in bf16 for its transpose. It has up to kNarrowDepth rows too.
void narrow_columns(const Factor& from, LeftWords to);

}  // namespace ds::kernels::cpu
