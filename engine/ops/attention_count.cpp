#include "engine/ops/attention_count.h"

#include <algorithm>

namespace ds {

void count_attention(const Context& ctx, const Var& q, const Var& k, int64_t width, bool causal) {
  int64_t pairs = 0;
  for (int32_t s = 0; s < q.layout()->count(); ++s) {
    const int64_t queries = q.layout()->length(s), keys = k.layout()->length(s);
    const int64_t on_diagonal = causal ? std::min(queries, keys) : 0;
    pairs += on_diagonal * (on_diagonal + 1) / 2 + (queries - on_diagonal) * keys;
  }
  ctx.count_product(pairs * width, q, k);
}

}  // namespace ds
