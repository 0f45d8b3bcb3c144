#include "kernels/base/cpu/row_sums.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu/row_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

void add_each_row(const Factor& x, Range rows, double* sums) {
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    const FloatsIn row(x.view, r * x.stride);
    for (Cursor at(0, x.view.cols); at.more(); at.advance()) add_to_doubles(at, load(at, row), sums);
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(add_each_row);

void add_rows_to_sums(const Factor& x, Range rows, double* sums) { HWY_DYNAMIC_DISPATCH(add_each_row)(x, rows, sums); }

void add_column_sums(CpuStream& stream, const Factor& x, std::initializer_list<float*> totals,
                     const std::function<void(Range)>& make) {
  const int64_t cols = x.view.cols;
  const Buffer sums = stream.allocate_array<double>(cols);
  sum_rows(stream, x.view.rows, cols, sums.as<double>(), cols, [&](Range rows, double* partial) {
    for (int64_t first = rows.begin; first < rows.end; first += kRowsInCache) {
      const Range few = Range{first, first + kRowsInCache} & rows;
      if (make) make(few);
      add_rows_to_sums(x, few, partial);
    }
  });
  for (float* total : totals) {
    for (int64_t c = 0; c < cols; ++c) total[c] += static_cast<float>(sums.as<double>()[c]);
  }
}

}  // namespace ds::kernels::cpu
#endif
