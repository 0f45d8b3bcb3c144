#pragma once

#include <span>
#include <vector>

#include "engine/ops/attention_over_rows.h"

namespace ds {

struct KeysAndValues {
  Var keys, values;
};

struct KvShape {
  int32_t layers = 0;
  int64_t key_width = 0, value_width = 0;  // of all heads together
};

// The keys and values of a decoder's self-attention, for all hypotheses of a batch, in the device's narrow type. Each
// step writes one row for each hypothesis, and the row then stays where it is. A hypothesis is the list of its rows, so
// a beam that is reordered moves no key or value.
//
// The lists are on the device too. link() and attend() read all that varies from there, so a graph can hold them.
class KvCache {
 public:
  // Takes the memory for `capacity` rows at once.
  KvCache(Context& ctx, const KvShape& shape, int64_t capacity);

  int64_t capacity() const { return capacity_; }
  int64_t rows() const { return rows_; }
  int32_t steps() const { return steps_; }
  // Moves to memory for more rows, which outdates any graph.
  void enlarge(Context& ctx, int64_t capacity);

  // Begins a step in which hypothesis i goes on from hypothesis parents[i] of the step before. In the first step, only
  // their number counts. The step's matrices have `padded` rows, and those past the hypotheses see and store nothing.
  // Returns whether a graph of the step before still serves. Throws if there is no room.
  bool extend(Context& ctx, std::span<const int32_t> parents, int32_t padded);
  // Writes the step's lists. It comes before any attend().
  void link(Context& ctx) const;
  // Writes a layer's rows of this step, and lets each query attend to its hypothesis's rows.
  Var attend(Context& ctx, int32_t layer, const ColumnRange& queries, const ColumnRange& keys,
             const ColumnRange& values, int32_t heads) const;

 private:
  struct Layer {
    Tensor keys, values;
  };

  bool make_room_for_lists(Context& ctx, int32_t padded);
  // Where a hypothesis's list starts after so many steps.
  int32_t list_start(int32_t hypothesis, int32_t steps) const;
  Tensor spans() const { return plan_.slice(0, {plan_.shape()[1], 2}); }
  Tensor links() const { return plan_.slice(plan_.cols(), {plan_.shape()[1], 2}); }

  std::vector<Layer> layers_;
  int64_t capacity_;
  int32_t rows_ = 0, steps_ = 0, hypotheses_ = 0;
  int32_t most_steps_ = 256;  // that the lists have room for
  Tensor lists_;              // [2, room]: each step reads one half and writes the other
  Tensor plan_;               // [2, padded, 2]: this step's KeySpans and then its CacheLinks
};

}  // namespace ds
