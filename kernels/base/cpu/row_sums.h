// Sums over many rows, in f64 and in an order that depends on the shape alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/matrix.h"

namespace ds::kernels::cpu {

// Sets sums[0, width). add(range, partial) adds the terms of those rows, of `row_size` elements each, into `partial`.
template <class Add>
void sum_rows(CpuStream& stream, int64_t rows, int64_t row_size, double* sums, int64_t width, const Add& add) {
  constexpr int64_t kMostParts = 64, kFewestRows = 64;
  const int64_t worthwhile = std::min(rows * row_size / CpuStream::kTaskElements, rows / kFewestRows);
  const Split parts = Split::into({0, rows}, std::clamp<int64_t>(worthwhile, 1, kMostParts));
  const int64_t stride = round_up(width, kLineFloats);
  const Buffer partials = stream.allocate_array<double>(parts.count() * stride);
  stream.parallel_for(parts.count(), [&](int64_t part) {
    double* partial = partials.as<double>() + part * stride;
    std::fill_n(partial, width, 0.0);
    add(parts[part], partial);
  });
  std::fill_n(sums, width, 0.0);
  for (int64_t part = 0; part < parts.count(); ++part) {
    const double* partial = partials.as<double>() + part * stride;
    for (int64_t i = 0; i < width; ++i) sums[i] += partial[i];
  }
}

// Adds the sum of column c to element c of each of `totals`: the gradient of one or more biases.
void add_column_sums(CpuStream& stream, ConstMatrix x, std::initializer_list<float*> totals);

}  // namespace ds::kernels::cpu
