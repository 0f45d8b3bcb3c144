#include "engine/ops/top_k.h"

#include "common/error.h"
#include "engine/ops/checks.h"
#include "kernels/top_k/top_k.h"

namespace ds {

Favourites TopColumns::to_host(Stream& stream) const {
  Favourites host{.columns = std::vector<int32_t>(columns.size())};
  columns.download<int32_t>(stream, host.columns);
  host.values = values.to_host(stream);
  return host;
}

TopColumns top_k(Context& ctx, const Var& keys, const Var& values, int64_t k) {
  ctx.require_local("top_k", keys, values);
  require_rank("top_k", "the keys", keys.value(), 2);
  require_shape("top_k", "the values", values.value(), keys.shape());
  if (k < 1 || k > keys.cols()) fail("top_k: k must be from 1 to the {} columns, not {}", keys.cols(), k);
  TopColumns top{ctx.empty({keys.rows(), k}, DType::i32), ctx.empty({keys.rows(), k})};
  ctx.launch(
      kernels::TopK{.keys = keys.value(), .values = values.value(), .columns = top.columns, .chosen = top.values});
  return top;
}

}  // namespace ds
