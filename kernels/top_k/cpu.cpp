// A row's best keys so far are a heap with the worst on top, so most keys cost one comparison.
#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/base/cpu/cpu_stream.h"
#include "kernels/top_k/top_k.h"

namespace ds::kernels {
namespace {

void choose_best_keys(const float* keys, int32_t width, std::vector<RankedKey>& best) {
  const auto precedes = [](const RankedKey& a, const RankedKey& b) { return a.precedes(b); };
  std::fill(best.begin(), best.end(), RankedKey{-INFINITY, -1});
  float worst = -INFINITY;
  for (int32_t column = 0; column < width; ++column) {
    if (!(keys[column] > worst)) continue;
    std::pop_heap(best.begin(), best.end(), precedes);
    best.back() = {keys[column], column};
    std::push_heap(best.begin(), best.end(), precedes);
    worst = best.front().key;
  }
  std::sort_heap(best.begin(), best.end(), precedes);
}

}  // namespace

void run(CpuStream& stream, const TopK& a) {
  const cpu::ConstMatrix keys = cpu::matrix_of(a.keys), values = cpu::matrix_of(a.values);
  const cpu::Matrix chosen = cpu::matrix_of(a.chosen);
  const cpu::Strided<int32_t> columns{a.columns.as<int32_t>(), chosen.rows, chosen.cols};
  stream.parallel_ranges(keys.rows, keys.cols, [&](cpu::Range rows) {
    std::vector<RankedKey> best(chosen.cols);
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      choose_best_keys(keys.row(r), static_cast<int32_t>(keys.cols), best);
      for (int64_t place = 0; place < chosen.cols; ++place) {
        const int32_t column = columns.row(r)[place] = best[place].column;
        chosen.row(r)[place] = column < 0 ? -INFINITY : values.row(r)[column];
      }
    }
  });
}

}  // namespace ds::kernels
