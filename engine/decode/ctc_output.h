#pragma once

#include <span>
#include <vector>

#include "engine/core/context.h"
#include "engine/ops/top_k.h"

namespace ds {

// The likeliest class of each of some frames, and its log-probability. A frame of NaNs has class -1.
struct BestClasses {
  std::span<const int32_t> ids;
  std::span<const float> log_probs;

  bool finite() const;
};

// A batch's CTC log-probabilities. Only each frame's best class comes to the host, until someone asks for all.
class CtcOutput {
 public:
  // [frames, classes], with a layout. The context must outlive it.
  CtcOutput(Context& ctx, const Var& log_probs);

  const Layout& layout() const { return *on_device_.layout(); }
  const Var& on_device() const { return on_device_; }
  BestClasses best(int32_t utterance) const;
  // Threads may share these two once either has been called.
  std::span<const float> log_probs();
  std::span<const float> log_probs(int32_t utterance);

 private:
  Stream& stream_;
  Var on_device_;
  Favourites best_;
  std::vector<float> all_;
};

}  // namespace ds
