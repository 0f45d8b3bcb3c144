#include "kernels/attention/cpu_softmax.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention/cpu_softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/base/cpu/floats-inl.h"
#include "kernels/base/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ds::kernels::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Vec read(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void write(Vec value, float* to) { hn::StoreU(value, kFloats, to); }

HWY_INLINE void fill_mask_row(const ScoreTile& tile, int64_t row, float* factors) {
  const AttentionMask mask = *tile.mask;
  const auto first = static_cast<uint32_t>(tile.first_query), key = static_cast<uint32_t>(tile.first_key + row);
  const auto count = static_cast<int>(tile.scores.cols);
  for (int c = 0; c < count; ++c) factors[c] = mask(first + c, key);
}

// Calls keep(row, column, weights, those of the next row) for the even rows. Past the last they are zeros.
template <class Keep>
HWY_INLINE void weigh_columns(Matrix scores, float* largest, float* sums, Matrix outputs, const Keep& keep) {
  for (int64_t c = 0; c < scores.cols; c += kLanes) {
    const auto score = [&](int64_t r) HWY_ATTR { return read(scores.row(r) + c); };
    const Vec before = read(largest + c);
    Vec now = before, odd = before;  // a NaN that the maximum drops shows in the sum
    for (int64_t r = 0; r < scores.rows; r += 2) {
      now = hn::Max(now, score(r));
      odd = hn::Max(odd, score(std::min(r + 1, scores.rows - 1)));
    }
    now = hn::Max(now, odd);
    const Vec shrink = exp(before - now);
    write(now, largest + c);
    for (int64_t r = 0; r < outputs.rows; ++r) write(read(outputs.row(r) + c) * shrink, outputs.row(r) + c);
    Vec sum = read(sums + c) * shrink;
    for (int64_t r = 0; r < scores.rows; r += 2) {
      const Vec first = fading_exp(score(r) - now),
                second = r + 1 < scores.rows ? fading_exp(score(r + 1) - now) : splat(0);
      sum += first + second;
      keep(r, c, first, second);
    }
    write(sum, sums + c);
  }
}

void advance_softmax_tile(const ScoreTile& tile, float* largest, float* sums, Matrix outputs, const Packed& weights) {
  const Matrix scores = tile.scores;
  if (weights.precision() == Precision::bf16 && tile.mask == nullptr) {
    const int64_t words = weights.words(0), used = ceil_div(scores.rows, 2);
    float* const panels = weights.panel(0, 0);
    for (int64_t c = 0; c < scores.cols; c += kCols)
      std::fill_n(panels + c * words + used * kCols, (words - used) * kCols, 0.0F);
    return weigh_columns(scores, largest, sums, outputs, [=](int64_t r, uint64_t c, Vec first, Vec second) HWY_ATTR {
      write(hn::BitCast(kFloats, to_bf16_pairs(first, second)),
            panels + (c / kCols * words + r / 2) * kCols + c % kCols);
    });
  }
  weigh_columns(scores, largest, sums, outputs, [=](int64_t r, int64_t c, Vec first, Vec second) HWY_ATTR {
    write(first, scores.row(r) + c);
    if (r + 1 < scores.rows) write(second, scores.row(r + 1) + c);
  });
  for (int64_t r = 0; tile.mask != nullptr && r < scores.rows; ++r) {
    float factors[kTileQueries];
    fill_mask_row(tile, r, factors);
    for (int64_t c = 0; c < scores.cols; c += kLanes)
      write(read(scores.row(r) + c) * read(factors + c), scores.row(r) + c);
  }
  pack(scores, Order::as_is, weights);
}

void softmax_gradient_tile(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale,
                           ConstMatrix dweights, const TileResults& results) {
  const Matrix scores = tile.scores;
  float factors[kTileQueries];
  std::fill_n(factors, kTileQueries, 1.0F);
  for (int64_t r = 0; r < scores.rows; ++r) {
    if (tile.mask != nullptr) fill_mask_row(tile, r, factors);
    const float *row = scores.row(r), *dweight = dweights.row(r);
    const FloatsOut weights(Out{results.weights.row(r), results.type}, 0),
        slopes(Out{results.slopes.row(r), results.type}, 0);
    for (int64_t c = 0; c < scores.cols; c += kLanes) {
      const Cursor at(c, c + kLanes);
      const Vec weight = fading_exp(read(row + c) - read(log_sums + c)), factor = read(factors + c);
      store(at, weight * splat(scale) * (read(dweight + c) * factor - read(deltas + c)), slopes);
      store(at, weight * factor, weights);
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

// Whole vectors are known to be so, and need no test.
template <class Visit>
HWY_INLINE void for_vectors(int64_t size, const Visit& visit) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) visit(Cursor(first, first + kLanes));
  if (first < size) visit(Cursor(first, size));
}

// A few rows of k or v. Reading them asks for some later ones, since a processor's own prefetching stops at each page.
template <DType kType, int kKeys>
class SomeKeys {
 public:
  HWY_INLINE SomeKeys(Heads<const void> x, KeyRows keys, int64_t first) {
    constexpr int64_t kKeysAhead = 8;
    const auto row = [&](int64_t key) { return static_cast<const char*>(x.data) + keys[key] * x.stride * kBytes; };
    DS_UNROLL for (int j = 0; j < kKeys; ++j) {
      rows_[j] = row(first + j);
      later_[j] = row(std::min(first + j + kKeysAhead, keys.count - 1));
    }
  }
  HWY_INLINE Vec operator()(int key, int64_t column, const Cursor& at) const {
    __builtin_prefetch(later_[key] + (column + at.index()) * kBytes);
    return load(at, FloatsIn(In{rows_[key] + column * kBytes, kType}, 0));
  }

 private:
  static constexpr int64_t kBytes = kType == DType::f32 ? 4 : 2;

  const char *rows_[kKeys], *later_[kKeys];
};

// Calls visit(first key, SomeKeys). Several at once hide each other's latency, and give the same bits.
template <DType kType, class Visit>
HWY_INLINE void for_some_keys(Heads<const void> x, KeyRows keys, const Visit& visit) {
  constexpr int kAtOnce = 4;
  int64_t first = 0;
  for (; first + kAtOnce <= keys.count; first += kAtOnce) visit(first, SomeKeys<kType, kAtOnce>(x, keys, first));
  for (; first < keys.count; ++first) visit(first, SomeKeys<kType, 1>(x, keys, first));
}

// Heads are the inner loop, so that each row of k and v is read once, in order.
template <DType kType>
HWY_FLATTEN void attend_by_dots_of(const StoredOperands& operands, int64_t query, Range heads, KeyRows keys,
                                   float* scratch, Heads<float> y) {
  const StoredOperands a = operands;  // a copy, which stores cannot alias
  const float scale = a.scale();
  const float* q = a.q.floats().at(query, 0);
  const auto weights = [=](int64_t head) { return scratch + (head - heads.begin) * keys.count; };
  for_some_keys<kType>(a.k, keys, [&]<int kKeys>(int64_t first, const SomeKeys<kType, kKeys>& k) HWY_ATTR {
    for (int64_t h = heads.begin; h < heads.end; ++h) {
      Vec sums[kKeys];
      DS_UNROLL for (Vec& sum : sums) sum = splat(0);
      for_vectors(a.k.width, [&](const Cursor& at) HWY_ATTR {
        const Vec own = at.load(q + h * a.k.width);
        DS_UNROLL for (int j = 0; j < kKeys; ++j) sums[j] = hn::MulAdd(own, k(j, h * a.k.width, at), sums[j]);
      });
      DS_UNROLL for (int j = 0; j < kKeys; ++j) {
        weights(h)[first + j] = scale * hn::GetLane(hn::SumOfLanes(kFloats, sums[j]));
      }
    }
  });
  for (int64_t h = heads.begin; h < heads.end; ++h) softmax_in_place(weights(h), keys.count);
  float* out = y.at(query, 0);
  std::fill(out + heads.begin * y.width, out + heads.end * y.width, 0.0F);
  for_some_keys<kType>(a.v, keys, [&]<int kKeys>(int64_t first, const SomeKeys<kType, kKeys>& v) HWY_ATTR {
    for (int64_t h = heads.begin; h < heads.end; ++h) {
      for_vectors(y.width, [&](const Cursor& at) HWY_ATTR {
        Vec sum = at.load(out + h * y.width);
        DS_UNROLL for (int j = 0; j < kKeys; ++j) sum =
            hn::MulAdd(splat(weights(h)[first + j]), v(j, h * y.width, at), sum);
        at.store(sum, out + h * y.width);
      });
    }
  });
}

void attend_by_dots(const StoredOperands& a, int64_t query, Range heads, KeyRows keys, float* scratch, Heads<float> y) {
  require_dtype(a.v.dtype, a.k.dtype);
  if (a.k.dtype == DType::bf16) return attend_by_dots_of<DType::bf16>(a, query, heads, keys, scratch, y);
  require_dtype(a.k.dtype, DType::f32);
  attend_by_dots_of<DType::f32>(a, query, heads, keys, scratch, y);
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

void advance_softmax(const ScoreTile& tile, float* largest, float* sums, Matrix outputs, const Packed& weights) {
  HWY_DYNAMIC_DISPATCH(advance_softmax_tile)(tile, largest, sums, outputs, weights);
}

void softmax_gradient(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale,
                      ConstMatrix dweights, const TileResults& results) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient_tile)(tile, log_sums, deltas, scale, dweights, results);
}

void attend_one_query(const StoredOperands& a, int64_t query, Range heads, KeyRows keys, float* scratch,
                      Heads<float> y) {
  HWY_DYNAMIC_DISPATCH(attend_by_dots)(a, query, heads, keys, scratch, y);
}

}  // namespace ds::kernels::cpu
#endif
