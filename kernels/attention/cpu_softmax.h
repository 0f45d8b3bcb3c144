// The vector loops of attention on the CPU.
#pragma once

#include "kernels/attention/attention.h"
#include "kernels/base/cpu/packed.h"

namespace ds::kernels::cpu {

constexpr int64_t kTileQueries = 128;

// Scores of some keys (rows) with at most kTileQueries queries (columns), padded to whole panels.
struct ScoreTile {
  Matrix scores;
  int64_t first_key, first_query;  // in their sequence
  const AttentionMask* mask;       // null without dropout
};

// One step of a softmax down the columns. Packs the masked weights relative to `largest`, the greatest score so far,
// and brings `sums` and `outputs`, which has the tile's columns, to that scale. The scores are lost.
void advance_softmax(const ScoreTile& tile, float* largest, float* sums, Matrix outputs, const Packed& weights);

// P * M and dS. In f32 they may lie where their inputs do. In bf16 each row takes the first half of its matrix's.
struct TileResults {
  Matrix weights, slopes;
  DType type;

  Factor as_factor(Matrix one) const {
    return {one.data, type, one.rows, one.cols, type == DType::f32 ? one.stride : 2 * one.stride};
  }
};

// `dweights` is dy v', and `deltas` is rowsum(dy * y).
void softmax_gradient(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale,
                      ConstMatrix dweights, const TileResults& results);

// `count` rows of k and v: those in `list`, or if that is null, those from `first` on.
struct KeyRows {
  int64_t count;
  const int32_t* list = nullptr;
  int64_t first = 0;

  int64_t operator[](int64_t index) const { return list != nullptr ? list[index] : first + index; }
};

// Some heads of one query, by dot products. k and v may be of bf16. `scratch` holds keys.count floats for each head.
void attend_one_query(const StoredOperands& a, int64_t query, Range heads, KeyRows keys, float* scratch,
                      Heads<float> y);

float dot_product(const float* a, const float* b, int64_t size);
void scale_matrix(ConstMatrix from, float scale, Matrix to);
// Each row less `centre`, in bf16. Of `words`, only the place and the stride count.
void round_differences(ConstMatrix from, const float* centre, Matrix words);
void scale_columns(const float* scales, Matrix matrix);

}  // namespace ds::kernels::cpu
