// For each sequence and head, with scale = 1 / sqrt(key width) and a dropout mask M of zeros and 1 / (1 - rate):
//   P = softmax(scale q k')    y = (P * M) v
//   dS = scale P * ((dy v') * M - rowsum(dy * y))    dq = dS k    dk = dS' q    dv = (P * M)' dy
// P is not kept: the backward pass recomputes it, a tile at a time, from each row's log-sum-exp.
//
// Relative attention (Dai et al., 2019) has second queries p, and a key r for each distance within a sequence:
//   P[i, j] = softmax(scale (q[i] . k[j] + p[i] . r[j - i]))
//   dp[i] = sum over j of dS[i, j] r[j - i]    dr[d] = sum over i of dS[i, i + d] p[i]
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/base/dropout_mask.h"
#include "kernels/base/kernel.h"
#include "kernels/base/layout.h"
#include "kernels/base/precision.h"

namespace ds::kernels {

// Heads side by side in the rows of a matrix, which may have other columns too. With a void T they are of any float
// type. The CPU takes f32, and in a forward pass in bf16 or int8 also keys and values of bf16.
template <class T>
struct Heads {
  T* data;
  int64_t stride;  // from one row to the next
  int32_t width;   // of one head
  DType dtype = DType::f32;

  DS_HOST_DEVICE int64_t index(int64_t row, int32_t head) const { return row * stride + head * width; }
  DS_HOST_DEVICE T* at(int64_t row, int32_t head) const { return data + index(row, head); }

  auto floats() const {
    const auto values = View<T>{data, dtype}.template as<float>();
    return Heads<std::remove_pointer_t<decltype(values)>>{values, stride, width};
  }
};

// Row `centre` of r is distance 0. Both are as wide as the keys, and there are as many queries as keys.
template <class T>
struct RelativeOperands {
  Heads<const T> p, r;
  int32_t centre;

  DS_HOST_DEVICE bool given() const { return r.width != 0; }
};

template <class T>
struct OperandsOf {
  int32_t heads;
  Heads<const T> q, k, v;
  RelativeOperands<T> relative = {};

  float scale() const { return 1 / std::sqrt(static_cast<float>(k.width)); }
  // But for the relative ones.
  OperandsOf<float> floats() const { return {heads, q.floats(), k.floats(), v.floats()}; }
};
using AttentionOperands = OperandsOf<float>;
using StoredOperands = OperandsOf<void>;

// Which keys a query sees.
struct AttentionPattern {
  const Layout &queries, &keys;
  bool causal;
  float dropout;       // in [0, 1)
  MaskKeys mask_keys;  // of the sequences; a head's is mask_keys.of(sequence) / head
};

struct AttentionForward {
  StoredOperands operands;
  AttentionPattern pattern;
  Heads<void> y;
  Out log_sums;                           // [heads, queries]; optional
  Precision precision = Precision::fp32;  // on the CPU; a GPU goes by the operands' type
};
DS_KERNEL(AttentionForward);

struct AttentionBackward {
  StoredOperands operands;
  AttentionPattern pattern;
  In log_sums;
  Heads<const void> y, dy;
  Heads<void> dq, dk, dv;  // set
  // Of relative attention. dp is set, and dr is added into.
  Heads<void> dp = {};
  InOut dr = {};
  Precision precision = Precision::fp32;
};
DS_KERNEL(AttentionBackward);

// M for one head of a sequence of `queries` queries.
struct AttentionMask {
  uint64_t key;
  uint32_t queries, threshold;
  float kept;

  DS_HOST_DEVICE AttentionMask(uint64_t mask_key, int32_t query_count, float rate)
      : key(mask_key), queries(query_count), threshold(dropout_threshold(rate)), kept(1 / (1 - rate)) {}

  DS_HOST_DEVICE bool keeps(uint32_t query, uint32_t key_index) const {
    return dropout_keeps(key, key_index * queries + query, threshold);
  }
  DS_HOST_DEVICE float operator()(uint32_t query, uint32_t key_index) const {
    return keeps(query, key_index) ? kept : 0.0F;
  }
};

}  // namespace ds::kernels
