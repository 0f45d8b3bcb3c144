#pragma once

#include <functional>
#include <utility>

#include "engine/core/context.h"

namespace ds {

// A layer's output frame t depends on input frames t * stride - before to t * stride + after.
struct Reach {
  int32_t stride = 1, before = 0, after = 0;
};

// Runs a layer of limited reach on one sequence that comes a few frames at a time. The layer needs to know nothing of
// this: it gets the frames that still matter, and what it makes of their false ends is thrown away.
class SlidingWindow {
 public:
  using Layer = std::function<Var(Context&, const Var&)>;

  SlidingWindow(Reach reach, Layer layer) : reach_(reach), layer_(std::move(layer)) {}

  // The output frames that the next input frames settle; undefined if there are none and more may come. `last` ends the
  // sequence and settles all.
  Var advance(Context& ctx, const Var& x, bool last);

 private:
  Reach reach_;
  Layer layer_;
  Var held_;          // starts at a multiple of the stride
  int64_t next_ = 0;  // the first of its output frames that has not been given
};

}  // namespace ds
