// The vector loops of attention on the CPU.
#pragma once

#include "kernels/attention/attention.h"
#include "kernels/base/cpu/matrix.h"

namespace ds::kernels::cpu {

constexpr int64_t kTileQueries = 128;

// Scores of some keys (rows) with at most kTileQueries queries (columns), padded to whole panels.
struct ScoreTile {
  Matrix scores;
  int64_t first_key, first_query;  // in their sequence
  const AttentionMask* mask;       // null without dropout
};

// One step of a softmax down the columns. Turns the scores into masked weights relative to `largest`, the greatest
// score so far, and brings `sums` and `outputs`, which has the tile's columns, to that scale.
void advance_softmax(const ScoreTile& tile, float* largest, float* sums, Matrix outputs);

// Turns the scores into P * M, and `slopes` from dy v' into dS. `deltas` is rowsum(dy * y).
void softmax_gradient(const ScoreTile& tile, const float* log_sums, const float* deltas, float scale, Matrix slopes);

// `count` rows of k and v: those in `list`, or if that is null, those from `first` on.
struct KeyRows {
  int64_t count;
  const int32_t* list = nullptr;
  int64_t first = 0;

  int64_t operator[](int64_t index) const { return list != nullptr ? list[index] : first + index; }
};

// All heads of one query, by dot products. `scratch` holds heads * keys.count floats.
void attend_one_query(const AttentionOperands& a, int64_t query, KeyRows keys, float* scratch, Heads<float> y);

float dot_product(const float* a, const float* b, int64_t size);
void scale_matrix(ConstMatrix from, float scale, Matrix to);
// Each row less `centre`, in bf16. Of `words`, only the place and the stride count.
void round_differences(ConstMatrix from, const float* centre, Matrix words);
void scale_columns(const float* scales, Matrix matrix);

}  // namespace ds::kernels::cpu
