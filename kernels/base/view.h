#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "kernels/base/dtype.h"

namespace ds::kernels {

// A dense row-major matrix in the memory of the stream's device, aligned to its element only. A tensor of more
// dimensions has its first as rows; a vector has one column. There may be no rows.
template <class Void>
struct View {
  Void* data = nullptr;
  DType dtype = DType::f32;
  int64_t rows = 0;
  int64_t cols = 0;
  const float* scales = nullptr;  // of i8: [rows, scaled_blocks(cols)]

  int64_t size() const { return rows * cols; }
  // False for an optional argument that was left out.
  bool given() const { return cols != 0; }

  // An Out can be read.
  template <std::same_as<const void> Const>
  operator View<Const>() const {
    return {data, dtype, rows, cols, scales};
  }

  template <class T>
  auto* as() const {
    require_dtype(dtype, dtype_of<T>());
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(data);
  }
};

using In = View<const void>;  // read
using Out = View<void>;       // every element is set; what it held is never read
using InOut = View<void>;     // updated, or added into

}  // namespace ds::kernels
