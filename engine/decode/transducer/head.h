#pragma once

#include <span>
#include <vector>

#include "engine/ops/transducer_loss.h"

namespace ds {

// What a search knows of a transducer: all that follows its encoder.
class TransducerHead {
 public:
  struct Rules {
    JointOutputs outputs;
    int32_t most_symbols = 0;   // on one frame
    std::vector<bool> is_mark;  // for each label, whether it is punctuation, which in TDT takes no time
  };

  virtual ~TransducerHead() = default;

  virtual const Rules& rules() const = 0;
  // The encoder's frames as the joint takes them.
  virtual Var project(Context& ctx, const Var& encoded) const = 0;
  // The prediction network's states, a row each: before any label, and after one more.
  virtual Var start(Context& ctx, int32_t count) const = 0;
  virtual Var predict(Context& ctx, const Var& states, std::span<const int32_t> labels) const = 0;
  virtual Joint joint(Context& ctx, const Var& frames, const Var& states) const = 0;
};

}  // namespace ds
