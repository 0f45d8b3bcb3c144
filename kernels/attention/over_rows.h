// Attention for decoding, where each query has keys of its own: y = softmax(q k' / sqrt(key width)) v for each head. A
// query with no keys gives zeros. Which keys it has is read from device memory, so a graph can hold the kernel.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/base/kernel.h"

namespace ds::kernels {

// `count` columns of a matrix, from `first` on. On a GPU it may have 16 bits.
struct InColumns {
  In matrix;
  int64_t first, count;
};

struct KeySpan {
  int32_t first, count;
};

// `spans` is [queries, 2] of int32.
inline const KeySpan* key_spans(const In& spans) { return reinterpret_cast<const KeySpan*>(spans.as<int32_t>()); }

struct AttentionOverRows {
  int32_t heads;
  InColumns q, k, v;
  In spans;           // each query's keys
  In list;            // optional, of int32. With it a span is part of this list of rows, and without it a run of rows
  int32_t most_keys;  // about the longest span, by which a GPU divides the work
  Out y;

  int32_t key_width() const { return static_cast<int32_t>(k.count / heads); }
  int32_t value_width() const { return static_cast<int32_t>(v.count / heads); }
  float scale() const { return 1 / std::sqrt(static_cast<float>(key_width())); }
  const int32_t* listed_rows() const { return list.given() ? list.as<int32_t>() : nullptr; }
};
DS_KERNEL(AttentionOverRows);

}  // namespace ds::kernels
