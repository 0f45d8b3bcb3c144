#include "tests/cuda_sim/machine/fiber.h"

#include <boost/context/protected_fixedsize_stack.hpp>
#include <utility>

#include "tests/cuda_sim/machine/sanitizer.h"

namespace ds::sim {
namespace {

// Enough for a signal handler and a sanitizer's report. Untouched pages cost nothing.
constexpr size_t kStackBytes = size_t{256} << 10;

bool sanitized() { return __sanitizer_start_switch_fiber != nullptr; }

}  // namespace

Fiber::Fiber(void (*body)(Fiber&)) {
  boost::context::protected_fixedsize_stack allocator(kStackBytes);
  const boost::context::stack_context stack = allocator.allocate();
  stack_ = {static_cast<char*>(stack.sp) - stack.size, stack.size};
  // Stacks that all began at the same offset in a page would compete for the same cache sets.
  static size_t created = 0;
  const size_t stagger = created++ % 12 * 256;
  const boost::context::preallocated start(static_cast<char*>(stack.sp) - stagger, stack.size - stagger, stack);
  self_ = boost::context::fiber(std::allocator_arg, start, allocator,
                                [this, body](boost::context::fiber&& caller) -> boost::context::fiber {
                                  caller_ = std::move(caller);
                                  note_arrival(nullptr);
                                  for (;;) body(*this);
                                });
}

void Fiber::resume() {
  void* saved = nullptr;
  if (sanitized()) __sanitizer_start_switch_fiber(&saved, stack_.data, stack_.bytes);
  self_ = std::move(self_).resume();
  if (sanitized()) __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void Fiber::suspend() {
  void* saved = nullptr;
  if (sanitized()) __sanitizer_start_switch_fiber(&saved, caller_stack_.data, caller_stack_.bytes);
  caller_ = std::move(caller_).resume();
  note_arrival(saved);
}

void Fiber::note_arrival(void* saved) {
  if (sanitized()) __sanitizer_finish_switch_fiber(saved, &caller_stack_.data, &caller_stack_.bytes);
}

}  // namespace ds::sim
