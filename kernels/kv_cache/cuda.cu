// A block for each hypothesis. These move so little that a launch is most of their time.
#include <algorithm>

#include "kernels/base/cuda/rows.cuh"
#include "kernels/kv_cache/kv_cache.h"

namespace ds::kernels {
namespace {

using namespace cuda;

__global__ void extend_row_lists(const KeySpan* __restrict__ spans, const CacheLink* __restrict__ links,
                                 int32_t* lists) {
  const KeySpan span = spans[blockIdx.x];
  const CacheLink link = links[blockIdx.x];
  for (const int i : block_stride(span.count))
    lists[span.first + i] = i + 1 < span.count ? lists[link.parent_list + i] : link.row;
}

struct CacheWrite {
  FloatsIn from;
  int64_t first, stride;
  FloatsOut to;
  int width;

  CacheWrite(const InColumns& newest, const InOut& cache)
      : from(newest.matrix),
        first(newest.first),
        stride(newest.matrix.cols),
        to(cache),
        width(static_cast<int>(cache.cols)) {}

  template <int N>
  __device__ void into(int64_t row) const {
    for (const int pack : block_stride(width / N))
      to.store(row * width + pack * N, from.load<N>(blockIdx.x * stride + first + pack * N));
  }
};

template <int N>
__global__ void store_in_cache(const CacheLink* __restrict__ links, CacheWrite keys, CacheWrite values) {
  const int32_t row = links[blockIdx.x].row;
  if (row < 0) return;
  keys.into<N>(row);
  values.into<N>(row);
}

}  // namespace

void run(CudaStream& stream, const ExtendRowLists& a) {
  launch(stream, extend_row_lists, block_per_row(a.links.rows, 2 * kWarp), key_spans(a.spans), cache_links(a.links),
         a.lists.as<int32_t>());
}

void run(CudaStream& stream, const StoreInCache& a) {
  const auto widest_pack = [](const InColumns& from, const InOut& to) {
    return from.first % kNarrowUnit == 0 ? pack_width(to.cols, from.matrix, to) : 1;
  };
  const int pack = std::min(widest_pack(a.newest_keys, a.keys), widest_pack(a.newest_values, a.values));
  launch(stream, pack == 1 ? store_in_cache<1> : store_in_cache<kNarrowUnit>,
         block_per_row(a.links.rows, a.keys.cols / pack), cache_links(a.links), {a.newest_keys, a.keys},
         {a.newest_values, a.values});
}

}  // namespace ds::kernels
