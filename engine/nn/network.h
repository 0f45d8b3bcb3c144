// All that the trainer and the recogniser know of an architecture.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "common/options.h"
#include "engine/core/context.h"
#include "engine/core/targets.h"
#include "engine/nn/parameters.h"

namespace ds {

struct NetworkOutput {
  Var log_probs;  // [output frames, classes]
  Var losses;     // [utterances]; only with targets
};

class Network {
 public:
  virtual ~Network() = default;

  // A pure function, so that every shape is known before any work is dealt out.
  virtual int32_t output_frames(int32_t input_frames) const = 0;
  // Why an utterance of this many input frames cannot be trained towards `target`, or "" if it can.
  virtual std::string why_unfit(int32_t input_frames, std::span<const int32_t> target) const = 0;
  // `targets` may be null.
  virtual NetworkOutput forward(Context& ctx, const Var& features, const Targets* targets) const = 0;
};

// The sizes that the data decides.
struct NetworkEnds {
  int32_t feature_width, classes, blank;
};

// An architecture's own options, and the network that they describe.
class Architecture {
 public:
  virtual ~Architecture() = default;

  // The value of --arch.
  virtual std::string name() const = 0;
  virtual void describe(OptionList& list) = 0;
  // Declares the network's parameters in `scope`. Throws UsageError if the options contradict each other.
  virtual std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const = 0;
};

}  // namespace ds
