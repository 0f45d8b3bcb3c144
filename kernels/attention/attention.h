// For each sequence and head, with scale = 1 / sqrt(key width) and a dropout mask M of zeros and 1 / (1 - rate):
//   P = softmax(scale q k')    y = (P * M) v
//   dS = scale P * ((dy v') * M - rowsum(dy * y))    dq = dS k    dk = dS' q    dv = (P * M)' dy
// P is never stored: the backward pass recomputes it, a tile at a time, from each row's log-sum-exp.
//
// Relative attention (Dai et al., 2019) has second queries p, and a key r for each distance within a sequence:
//   P[i, j] = softmax(scale (q[i] . k[j] + p[i] . r[j - i]))
//   dp[i] = sum over j of dS[i, j] r[j - i]    dr[d] = sum over i of dS[i, i + d] p[i]
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "kernels/base/dropout_mask.h"
#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"

namespace ds::kernels {

// Heads side by side in the rows of a matrix, which may have other columns too.
template <class T>
struct Heads {
  T* data;
  int64_t stride;  // from one row to the next
  int32_t width;   // of one head

  DS_HOST_DEVICE T* at(int64_t row, int32_t head) const { return data + row * stride + head * width; }
};

// Row `centre` of r is distance 0. Both are as wide as the keys, and there are as many queries as keys.
struct RelativeOperands {
  Heads<const float> p, r;
  int32_t centre;

  DS_HOST_DEVICE bool given() const { return r.width != 0; }
};

struct AttentionOperands {
  int32_t heads;
  Heads<const float> q, k, v;
  RelativeOperands relative = {};

  float scale() const { return 1 / std::sqrt(static_cast<float>(k.width)); }
};

// Which keys a query sees.
struct AttentionPattern {
  const Layout &queries, &keys;
  bool causal;
  float dropout;                        // in [0, 1)
  std::span<const uint64_t> mask_keys;  // host, [sequences, heads]; empty without dropout
};

struct AttentionForward {
  AttentionOperands operands;
  AttentionPattern pattern;
  Heads<float> y;
  Out log_sums;  // [heads, queries]; optional
};
DS_KERNEL(AttentionForward);

struct AttentionBackward {
  AttentionOperands operands;
  AttentionPattern pattern;
  In log_sums;
  Heads<const float> y, dy;
  Heads<float> dq, dk, dv;  // set
  // Of relative attention. dp is set. So that each has one writer, dr has rows for each sequence, and is added into.
  Heads<float> dp = {}, dr = {};
};
DS_KERNEL(AttentionBackward);

// A sequence has two rows of dr for each frame. This one is its distance 0.
DS_HOST_DEVICE inline int64_t own_centre(int32_t offset, int32_t length) { return 2 * int64_t{offset} + length; }

// Query i sees the rows of k and v that sequence i of `lists` names.
struct AttentionOverRows {
  AttentionOperands operands;
  const Layout& lists;
  std::span<const int32_t> rows;  // host
  Heads<float> y;
};
DS_KERNEL(AttentionOverRows);

// M for one head of a sequence of `queries` queries.
struct AttentionMask {
  uint64_t key;
  uint32_t queries, threshold;
  float kept;

  DS_HOST_DEVICE AttentionMask(uint64_t mask_key, int32_t query_count, float rate)
      : key(mask_key), queries(query_count), threshold(dropout_threshold(rate)), kept(1 / (1 - rate)) {}

  DS_HOST_DEVICE float operator()(uint32_t query, uint32_t key_index) const {
    return dropout_keeps(key, key_index * queries + query, threshold) ? kept : 0.0F;
  }
};

}  // namespace ds::kernels
