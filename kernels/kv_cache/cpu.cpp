// These move too little to share among threads.
#include <algorithm>

#include "kernels/kv_cache/kv_cache.h"

namespace ds::kernels {

void run(CpuStream& /*stream*/, const ExtendRowLists& a) {
  const CacheLink* links = cache_links(a.links);
  int32_t* lists = a.lists.as<int32_t>();
  for (int64_t i = 0; i < a.links.rows; ++i) {
    const auto [first, count] = key_spans(a.spans)[i];
    if (count > 0) *std::copy_n(lists + links[i].parent_list, count - 1, lists + first) = links[i].row;
  }
}

void run(CpuStream& /*stream*/, const StoreInCache& a) {
  const CacheLink* links = cache_links(a.links);
  const auto store = [&](const InColumns& from, const InOut& to) {
    for (int64_t i = 0; i < a.links.rows; ++i) {
      if (links[i].row < 0) continue;
      std::copy_n(from.matrix.as<float>() + i * from.matrix.cols + from.first, to.cols,
                  to.as<float>() + links[i].row * to.cols);
    }
  };
  store(a.newest_keys, a.keys);
  store(a.newest_values, a.values);
}

}  // namespace ds::kernels
