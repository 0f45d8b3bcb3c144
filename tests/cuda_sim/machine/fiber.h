#pragma once

#include <boost/context/fiber.hpp>

#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim {

// A stack that takes turns with others, and which AddressSanitizer is told about.
class Fiber {
 public:
  // The calling thread's own stack.
  Fiber() = default;
  // A new stack, on which `body` runs again and again. Never destroyed.
  explicit Fiber(void (*body)(Fiber& self));

  Range stack() const { return stack_; }
  // To be called on this stack. Returns when some fiber passes back to it.
  void pass_to(Fiber& next);

 private:
  void arrive(boost::context::fiber&& left, void* saved);

  Range stack_;
  boost::context::fiber paused_;
  Fiber* passed_from_ = nullptr;
};

}  // namespace ds::sim
