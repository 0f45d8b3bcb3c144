// Sums over many rows, in f64 and in an order that depends on the shape alone.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/base/cpu/packed.h"

namespace ds::kernels::cpu {

// So few rows are still in the first-level cache for a second pass.
constexpr int64_t kRowsInCache = 8;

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

// For f32 or bf16.
void add_rows_to_sums(const Factor& x, Range rows, double* sums);

// Adds the sum of column c to element c of each of `totals`: the gradient of one or more biases. x is f32 or bf16. If
// `make` is given, it is called for a few rows at a time just before they are read, and may set them.
void add_column_sums(CpuStream& stream, const Factor& x, std::initializer_list<float*> totals,
                     const std::function<void(Range rows)>& make = {});

}  // namespace ds::kernels::cpu
