#include "engine/nn/kv_cache.h"

#include "common/error.h"
#include "engine/ops/attention.h"

namespace ds {
namespace {

Tensor rows_between(const Tensor& matrix, int64_t first, int64_t end) {
  return matrix.slice(first * matrix.cols(), {end - first, matrix.cols()});
}

}  // namespace

KvCache::KvCache(Context& ctx, const KvShape& shape, int64_t capacity) : layers_(shape.layers), capacity_(capacity) {
  for (Layer& layer : layers_)
    layer = {ctx.empty({capacity, shape.key_width}), ctx.empty({capacity, shape.value_width})};
}

void KvCache::enlarge(Context& ctx, int64_t capacity) {
  for (Layer& layer : layers_) {
    for (Tensor* matrix : {&layer.keys, &layer.values}) {
      const Tensor larger = ctx.empty({capacity, matrix->cols()});
      rows_between(larger, 0, rows_).copy_from(ctx.stream(), rows_between(*matrix, 0, rows_));
      *matrix = larger;
    }
  }
  capacity_ = capacity;
}

void KvCache::extend(std::span<const int32_t> parents) {
  if (rows_ + std::ssize(parents) > capacity_)
    fail("key/value cache: {} of its {} rows are taken, so {} more do not fit", rows_, capacity_, parents.size());
  std::vector<int32_t> past_rows;
  past_rows.reserve(parents.size() * (steps_ + 1));
  for (const int32_t parent : parents) {
    const auto past = past_rows_.begin() + int64_t{parent} * steps_;
    past_rows.insert(past_rows.end(), past, past + steps_);
    past_rows.push_back(rows_++);
  }
  past_rows_ = std::move(past_rows);
  pasts_ = Layout(std::vector(parents.size(), ++steps_));
}

Var KvCache::attend(Context& ctx, int32_t layer, const Var& queries, const KeysAndValues& newest, int32_t heads) const {
  const auto with_newest = [&](const Tensor& matrix, const Var& rows) {
    rows_between(matrix, rows_ - pasts_.count(), rows_).copy_from(ctx.stream(), rows.value());
    return rows_between(matrix, 0, rows_);
  };
  const Tensor keys = with_newest(layers_[layer].keys, newest.keys);
  const Tensor values = with_newest(layers_[layer].values, newest.values);
  return attention_over_rows(ctx, queries, keys, values, pasts_, past_rows_, heads);
}

}  // namespace ds
