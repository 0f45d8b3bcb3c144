#pragma once

#include <string_view>
#include <vector>

#include "engine/core/context.h"

namespace ds {

struct AttentionOptions {
  int32_t heads = 1;
  bool causal = false;  // query t sees keys 0 to t
  // Of the attention weights, in training. The mask depends on each sequence's
  // key, this name and the position.
  float dropout = 0;
  std::string_view layer_name;
  // In place of the context's, where the sequences are not the batch's.
  std::vector<RandomKey> sequence_keys;
};

// softmax(q k' / sqrt(key width)) v for each head, within each sequence. Heads lie side by side in a row: q is
// [queries, heads * key width], k [keys, heads * key width], v [keys, heads * value width]. q and k have layouts of the
// same count; a query with no keys gives zeros. Any operand may have 16 bits. The result has q's layout and is stored
// as v is. Memory is linear in length.
Var attention(Context& ctx, const Var& q, const Var& k, const Var& v, const AttentionOptions& options);

// The same for rows that hold k and v side by side, both of one width.
Var attention(Context& ctx, const Var& q, const Var& kv, const AttentionOptions& options);

// The same for rows that hold q, k and v side by side, all of one width.
Var self_attention(Context& ctx, const Var& qkv, const AttentionOptions& options);

struct DistanceTerms {
  // A key for each distance. It has an odd number of rows, enough for the longest sequence, and the middle one is
  // distance 0.
  Var r;
  Var content_bias, distance_bias;  // of any shape with as many elements as a query
};

// Self-attention whose scores also depend on how far key j lies from query i, as in Transformer-XL: they are
// ((q[i] + content_bias) . k[j] + (q[i] + distance_bias) . r[j - i]) / sqrt(key width). `qkv` is q, k and v, or one Var
// that holds them side by side.
Var relative_attention(Context& ctx, const std::vector<Var>& qkv, const DistanceTerms& terms,
                       const AttentionOptions& options);

}  // namespace ds
