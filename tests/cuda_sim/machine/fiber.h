#pragma once

#include <boost/context/fiber.hpp>

#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim {

// A stack on which `body` runs again and again, and which AddressSanitizer is told about. Never destroyed.
class Fiber {
 public:
  explicit Fiber(void (*body)(Fiber& self));

  Range stack() const { return stack_; }
  // Runs the fiber until it suspends itself.
  void resume();
  void suspend();

 private:
  void note_arrival(void* saved);

  Range stack_, caller_stack_;
  boost::context::fiber self_, caller_;
};

}  // namespace ds::sim
