#include "engine/nn/kv_cache.h"

#include <limits>
#include <utility>

#include "common/error.h"
#include "kernels/kv_cache/kv_cache.h"

namespace ds {
namespace {

Tensor rows_between(const Tensor& matrix, int64_t first, int64_t end) {
  return matrix.slice(first * matrix.cols(), {end - first, matrix.cols()});
}

}  // namespace

KvCache::KvCache(Context& ctx, const KvShape& shape, int64_t capacity)
    : layers_(shape.layers),
      capacity_(capacity),
      lists_(ctx.empty({2, 0}, DType::i32)),
      plan_(ctx.empty({2, 0, 2}, DType::i32)) {
  for (Layer& layer : layers_) {
    layer = {ctx.empty({capacity, shape.key_width}, Storage::narrow),
             ctx.empty({capacity, shape.value_width}, Storage::narrow)};
  }
}

void KvCache::enlarge(Context& ctx, int64_t capacity) {
  for (Layer& layer : layers_) {
    for (Tensor* matrix : {&layer.keys, &layer.values}) {
      const Tensor larger = ctx.empty({capacity, matrix->cols()}, matrix->dtype());
      rows_between(larger, 0, rows_).copy_from(ctx.stream(), rows_between(*matrix, 0, rows_));
      *matrix = larger;
    }
  }
  capacity_ = capacity;
}

int32_t KvCache::list_start(int32_t hypothesis, int32_t steps) const {
  return static_cast<int32_t>(steps % 2 * lists_.cols()) + hypothesis * steps;
}

// Returns whether there was enough already.
bool KvCache::make_room_for_lists(Context& ctx, int32_t padded) {
  const int32_t most_steps = steps_ < most_steps_ ? most_steps_ : 2 * most_steps_;
  const int64_t room = int64_t{padded} * most_steps, used = int64_t{hypotheses_} * steps_;
  if (2 * room > std::numeric_limits<int32_t>::max())
    fail<OutOfMemory>("key/value cache: {} hypotheses of {} steps are too many", padded, steps_ + 1);
  const bool fits = room <= lists_.cols();
  if (!fits) {
    const Tensor newest = lists_.slice(list_start(0, steps_), {used});
    lists_ = ctx.empty({2, room}, DType::i32);
    lists_.slice(list_start(0, steps_), {used}).copy_from(ctx.stream(), newest);
  }
  return std::exchange(most_steps_, most_steps) == most_steps && fits;
}

bool KvCache::extend(Context& ctx, std::span<const int32_t> parents, int32_t padded) {
  const auto count = static_cast<int32_t>(parents.size());
  if (rows_ + count > capacity_)
    fail("key/value cache: {} of its {} rows are taken, so {} more do not fit", rows_, capacity_, count);
  if (count > padded) fail("key/value cache: {} hypotheses do not fit in {} rows", count, padded);
  for (const int32_t parent : parents) {
    if (steps_ > 0 && (parent < 0 || parent >= hypotheses_))
      fail("key/value cache: there is no hypothesis {} among the {} of the step before", parent, hypotheses_);
  }
  const bool same_lists = make_room_for_lists(ctx, padded), same_plan = plan_.shape()[1] == padded;
  if (!same_plan) plan_ = ctx.empty({2, padded, 2}, DType::i32);

  std::vector<int32_t> plan;
  plan.reserve(plan_.size());
  for (int32_t i = 0; i < padded; ++i) plan.insert(plan.end(), {list_start(i, steps_ + 1), i < count ? steps_ + 1 : 0});
  for (int32_t i = 0; i < padded; ++i)
    plan.insert(plan.end(), {i < count ? list_start(parents[i], steps_) : 0, i < count ? rows_ + i : -1});
  plan_.upload_integers(ctx.stream(), plan);
  rows_ += count;
  hypotheses_ = count;
  ++steps_;
  return same_lists && same_plan;
}

void KvCache::link(Context& ctx) const {
  ctx.launch(kernels::ExtendRowLists{.spans = spans(), .links = links(), .lists = lists_});
}

Var KvCache::attend(Context& ctx, int32_t layer, const ColumnRange& queries, const ColumnRange& keys,
                    const ColumnRange& values, int32_t heads) const {
  const Layer& own = layers_.at(layer);
  const Tensor where = links();
  for (const auto& [newest, cached] : {std::pair(&keys, &own.keys), std::pair(&values, &own.values)}) {
    ctx.require_local("key/value cache", Var(newest->matrix));
    if (newest->matrix.rows() != where.rows() || newest->count != cached->cols()) {
      fail("key/value cache: this step takes {} rows of width {}, not {} of width {}", where.rows(), cached->cols(),
           newest->matrix.rows(), newest->count);
    }
  }
  ctx.launch(kernels::StoreInCache{
      .links = where, .newest_keys = keys, .newest_values = values, .keys = own.keys, .values = own.values});
  return attention_over_rows(ctx, queries, own.keys, own.values, {spans(), lists_, most_steps_}, heads);
}

}  // namespace ds
