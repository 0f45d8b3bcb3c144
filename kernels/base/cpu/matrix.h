// Index ranges and strided matrices: the vocabulary in which CPU kernels divide their work.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/base/view.h"

namespace ds::kernels::cpu {

constexpr int64_t kLineFloats = 16, kLineBytes = 64;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t unit) { return ceil_div(a, unit) * unit; }

// A row stride of an odd number of cache lines, so that a column spreads over all the sets of a cache.
constexpr int64_t spread_stride(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

struct Range {
  int64_t begin = 0, end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr Range operator+(int64_t shift) const { return {begin + shift, end + shift}; }
  constexpr Range operator*(int64_t scale) const { return {begin * scale, end * scale}; }
  // The common part, which may have size 0.
  constexpr Range operator&(Range other) const {
    const int64_t first = std::max(begin, other.begin);
    return {first, std::max(first, std::min(end, other.end))};
  }
};

// A range cut into nearly equal pieces, none empty, at multiples of `unit` from its start.
class Split {
 public:
  // `count` pieces, or fewer if there are not enough units.
  static constexpr Split into(Range whole, int64_t count, int64_t unit = 1) { return {whole, count, unit}; }
  // Pieces no longer than `size` rounded up to whole units.
  static constexpr Split at_most(Range whole, int64_t size, int64_t unit = 1) {
    return {whole, ceil_div(whole.size(), round_up(size, unit)), unit};
  }

  constexpr int64_t count() const { return count_; }
  // No piece is longer.
  constexpr int64_t longest() const { return ceil_div(units_, count_) * unit_; }
  constexpr Range operator[](int64_t index) const { return {edge(index), std::min(edge(index + 1), whole_.end)}; }

 private:
  constexpr Split(Range whole, int64_t count, int64_t unit)
      : whole_(whole), unit_(unit), units_(ceil_div(whole.size(), unit)), count_(std::min(count, units_)) {}

  constexpr int64_t edge(int64_t index) const { return whole_.begin + units_ * index / count_ * unit_; }

  Range whole_;
  int64_t unit_, units_, count_;
};

template <class T>
struct Strided {
  T* data = nullptr;
  int64_t rows = 0, cols = 0;
  int64_t stride = cols;  // from one row to the next

  T* row(int64_t index) const { return data + index * stride; }
  Strided row_range(Range range) const { return {row(range.begin), range.size(), cols, stride}; }
  Strided col_range(Range range) const { return {data + range.begin, rows, range.size(), stride}; }
  operator Strided<const T>() const { return {data, rows, cols, stride}; }
};

using Matrix = Strided<float>;
using ConstMatrix = Strided<const float>;

inline ConstMatrix matrix_of(In view) { return {view.as<float>(), view.rows, view.cols}; }
inline Matrix matrix_of(Out view) { return {view.as<float>(), view.rows, view.cols}; }

}  // namespace ds::kernels::cpu
