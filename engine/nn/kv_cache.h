#pragma once

#include <span>
#include <vector>

#include "engine/core/context.h"

namespace ds {

struct KeysAndValues {
  Var keys, values;
};

struct KvShape {
  int32_t layers = 0;
  int64_t key_width = 0, value_width = 0;  // of all heads together
};

// The keys and values of a decoder's self-attention, for all hypotheses of a batch. Each step writes one row for each
// hypothesis, and the row then stays where it is. A hypothesis is the list of its rows, so a beam that is reordered
// moves nothing on the device.
class KvCache {
 public:
  // Takes the memory for `capacity` rows at once. No step allocates.
  KvCache(Context& ctx, const KvShape& shape, int64_t capacity);

  int64_t capacity() const { return capacity_; }
  int64_t rows() const { return rows_; }
  int32_t steps() const { return steps_; }
  // Moves to memory for more rows.
  void enlarge(Context& ctx, int64_t capacity);

  // Begins a step in which hypothesis i goes on from hypothesis parents[i] of the step before. In the first step, only
  // their number counts. Throws if there is no room.
  void extend(std::span<const int32_t> parents);
  // Writes a layer's rows of this step, and lets each row of `queries` attend to its hypothesis's rows.
  Var attend(Context& ctx, int32_t layer, const Var& queries, const KeysAndValues& newest, int32_t heads) const;

 private:
  struct Layer {
    Tensor keys, values;
  };

  std::vector<Layer> layers_;
  int64_t capacity_;
  int32_t rows_ = 0, steps_ = 0;
  Layout pasts_{std::vector<int32_t>()};  // of `past_rows_`
  std::vector<int32_t> past_rows_;        // [hypotheses, steps]
};

}  // namespace ds
