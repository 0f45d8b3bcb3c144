// What a decoding step writes to a key/value cache. Every place is read from device memory, so a graph can hold these.
#pragma once

#include <cstdint>

#include "kernels/attention/over_rows.h"

namespace ds::kernels {

// How a hypothesis goes on from its parent.
struct CacheLink {
  int32_t parent_list;  // where the parent's list of rows starts
  int32_t row;          // for its newest key and value; -1 if it is only padding
};

// `links` is [hypotheses, 2] of int32.
inline const CacheLink* cache_links(const In& links) { return reinterpret_cast<const CacheLink*>(links.as<int32_t>()); }

// Fills each hypothesis's span of `lists` with its parent's list and then its own row. No span overlaps a parent's
// list.
struct ExtendRowLists {
  In spans, links;
  InOut lists;  // of int32
};
DS_KERNEL(ExtendRowLists);

// Copies each hypothesis's newest key and value to its row, in the cache's type.
struct StoreInCache {
  In links;
  InColumns newest_keys, newest_values;
  InOut keys, values;
};
DS_KERNEL(StoreInCache);

}  // namespace ds::kernels
