#pragma once

#include <set>
#include <string>

#include "engine/core/op_check.h"

namespace ds {

// Runs each distinct op that it is offered with fast kernels and with plain ones, on the same made-up values, and
// throws if their results or gradients differ by more than rounding explains. Rounding cannot build up, since no op
// reads another's result, and the model's own weights play no part. On a stream with plain kernels it runs nothing.
class OpComparison final : public OpChecker {
 public:
  void check(const Context& ctx, std::string_view op, const std::function<Call(StandIns&)>& bind) override;
  bool has_met(std::string_view op) const { return ops_.contains(op); }

 private:
  std::set<std::string, std::less<>> ops_, cases_;
};

}  // namespace ds
