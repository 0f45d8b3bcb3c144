// ESPnet's schedule for Adadelta: each setback, a validation that is worse than the best, shrinks epsilon.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/options.h"
#include "engine/optim/optimizer.h"

namespace ds {

struct EpsilonOptions {
  double decay = 1;
  bool reload_best = true;

  bool decays(const OptimizerOptions& optimizer) const {
    return optimizer.kind == OptimizerKind::adadelta && decay < 1;
  }
  // The list refers to `optimizer` too.
  void describe(OptionList& list, const OptimizerOptions& optimizer);
};

// How a run goes on after a setback.
struct Recovery {
  std::string change;  // for people: "an eps of 1e-10"
  bool reloads_best = false;
};

// Epsilon as a pure function of the number of recoveries so far.
class EpsilonSchedule {
 public:
  EpsilonSchedule(const EpsilonOptions& options, const OptimizerOptions& optimizer)
      : options_(options), optimizer_(optimizer) {}

  // For Optimizer::scale_epsilon().
  double scale(int64_t recoveries) const;
  // The one that follows so many, or nothing if setbacks change nothing.
  std::optional<Recovery> next_recovery(int64_t recoveries) const;

 private:
  EpsilonOptions options_;
  OptimizerOptions optimizer_;
};

}  // namespace ds
