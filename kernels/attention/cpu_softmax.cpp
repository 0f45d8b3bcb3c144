#include "kernels/attention/cpu_softmax.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/cpu_softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec read(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void write(Vec value, float* to) { hn::StoreU(value, kFloats, to); }

// Without dropout, `factors` keeps the ones that it starts with.
HWY_INLINE void update_mask_row(const ScoreTile& tile, int64_t row, float* factors) {
  if (tile.mask == nullptr) return;
  const AttentionMask mask = *tile.mask;
  const auto first = static_cast<uint32_t>(tile.first_query), key = static_cast<uint32_t>(tile.first_key + row);
  const auto count = static_cast<int>(tile.scores.cols);
  for (int c = 0; c < count; ++c) factors[c] = mask(first + c, key);
}

void advance_softmax_tile(const ScoreTile& tile, float* largest, float* sums, Matrix outputs) {
  const Matrix scores = tile.scores;
  for (int64_t c = 0; c < scores.cols; c += kLanes) {
    const Vec before = read(largest + c);
    Vec now = before;  // a NaN that the maximum drops shows in the sum
    for (int64_t r = 0; r < scores.rows; ++r) now = hn::Max(now, read(scores.row(r) + c));
    const Vec shrink = exp(before - now);
    write(now, largest + c);
    write(read(sums + c) * shrink, sums + c);
    for (int64_t r = 0; r < outputs.rows; ++r) write(read(outputs.row(r) + c) * shrink, outputs.row(r) + c);
  }
  float factors[kTileQueries];
  std::fill_n(factors, kTileQueries, 1.0F);
  for (int64_t r = 0; r < scores.rows; ++r) {
    update_mask_row(tile, r, factors);
    float* row = scores.row(r);
    for (int64_t c = 0; c < scores.cols; c += kLanes) {
      const Vec weight = fading_exp(read(row + c) - read(largest + c));
      write(read(sums + c) + weight, sums + c);
      write(weight * read(factors + c), row + c);
    }
  }
}

void softmax_gradient_tile(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale,
                           Matrix slopes) {
  const Matrix scores = tile.scores;
  float factors[kTileQueries];
  std::fill_n(factors, kTileQueries, 1.0F);
  for (int64_t r = 0; r < scores.rows; ++r) {
    update_mask_row(tile, r, factors);
    float *row = scores.row(r), *slope = slopes.row(r);
    for (int64_t c = 0; c < scores.cols; c += kLanes) {
      const Vec weight = fading_exp(read(row + c) - read(log_sums + c)), factor = read(factors + c);
      write(weight * splat(scale) * (read(slope + c) * factor - read(deltas + c)), slope + c);
      write(weight * factor, row + c);
    }
  }
}

HWY_INLINE float dot(const float* a, const float* b, int64_t size) {
  Vec sum = splat(0);
  for (Cursor at(0, size); at.more(); at.advance()) sum = hn::MulAdd(at.load(a), at.load(b), sum);
  return hn::GetLane(hn::SumOfLanes(kFloats, sum));
}

float dot_of_runs(const float* a, const float* b, int64_t size) { return dot(a, b, size); }

void scale_all_values(ConstMatrix from, float scale, Matrix to) {
  for (int64_t r = 0; r < from.rows; ++r) {
    for (Cursor at(0, from.cols); at.more(); at.advance()) at.store(at.load(from.row(r)) * splat(scale), to.row(r));
  }
}

void round_each_difference(ConstMatrix from, const float* centre, Matrix words) {
  for (int64_t r = 0; r < from.rows; ++r) {
    const FloatsOut to(Out{words.row(r), DType::bf16, 1, from.cols}, 0);
    for (Cursor at(0, from.cols); at.more(); at.advance()) store(at, at.load(from.row(r)) - at.load(centre), to);
  }
}

void scale_each_column(const float* scales, Matrix matrix) {
  for (int64_t r = 0; r < matrix.rows; ++r) {
    for (Cursor at(0, matrix.cols); at.more(); at.advance())
      at.store(at.load(matrix.row(r)) * at.load(scales), matrix.row(r));
  }
}

void softmax_in_place(float* x, int64_t size) {
  Vec largest = splat(kImpossible), sum = splat(0);
  for (Cursor at(0, size); at.more(); at.advance()) largest = hn::Max(largest, at.load(x, kImpossible));
  largest = hn::MaxOfLanes(kFloats, largest);
  for (Cursor at(0, size); at.more(); at.advance()) {
    const Vec weight = exp(at.load(x, kImpossible) - largest);
    sum += weight;
    at.store(weight, x);
  }
  sum = hn::SumOfLanes(kFloats, sum);
  for (Cursor at(0, size); at.more(); at.advance()) at.store(at.load(x) / sum, x);
}

// Heads are the inner loop, so that each row of k and v is read once, from end to end.
void attend_by_dots(const AttentionOperands& operands, int64_t query, KeyRows keys, float* weights, Heads<float> y) {
  const AttentionOperands a = operands;  // a copy, which stores cannot alias
  const float scale = a.scale();
  for (int64_t j = 0; j < keys.count; ++j) {
    for (int32_t h = 0; h < a.heads; ++h) {
      weights[h * keys.count + j] = scale * dot(a.q.at(query, h), a.k.at(keys[j], h), a.k.width);
    }
  }
  for (int32_t h = 0; h < a.heads; ++h) softmax_in_place(weights + h * keys.count, keys.count);
  std::fill_n(y.at(query, 0), a.heads * y.width, 0.0F);
  for (int64_t j = 0; j < keys.count; ++j) {
    for (int32_t h = 0; h < a.heads; ++h) {
      const Vec weight = splat(weights[h * keys.count + j]);
      const float* value = a.v.at(keys[j], h);
      float* out = y.at(query, h);
      for (Cursor at(0, y.width); at.more(); at.advance()) {
        at.store(hn::MulAdd(weight, at.load(value), at.load(out)), out);
      }
    }
  }
}

}  // namespace
}  // namespace ds::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ds::kernels::cpu {

HWY_EXPORT(advance_softmax_tile);
HWY_EXPORT(softmax_gradient_tile);
HWY_EXPORT(attend_by_dots);
HWY_EXPORT(dot_of_runs);
HWY_EXPORT(scale_all_values);
HWY_EXPORT(scale_each_column);
HWY_EXPORT(round_each_difference);

float dot_product(const float* a, const float* b, int64_t size) {
  return HWY_DYNAMIC_DISPATCH(dot_of_runs)(a, b, size);
}

void scale_matrix(ConstMatrix from, float scale, Matrix to) { HWY_DYNAMIC_DISPATCH(scale_all_values)(from, scale, to); }

void round_differences(ConstMatrix from, const float* centre, Matrix words) {
  HWY_DYNAMIC_DISPATCH(round_each_difference)(from, centre, words);
}

void scale_columns(const float* scales, Matrix matrix) { HWY_DYNAMIC_DISPATCH(scale_each_column)(scales, matrix); }

void advance_softmax(const ScoreTile& tile, float* largest, float* sums, Matrix outputs) {
  HWY_DYNAMIC_DISPATCH(advance_softmax_tile)(tile, largest, sums, outputs);
}

void softmax_gradient(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale, Matrix slopes) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient_tile)(tile, log_sums, deltas, scale, slopes);
}

void attend_one_query(const AttentionOperands& a, int64_t query, KeyRows keys, float* scratch, Heads<float> y) {
  HWY_DYNAMIC_DISPATCH(attend_by_dots)(a, query, keys, scratch, y);
}

}  // namespace ds::kernels::cpu
#endif
