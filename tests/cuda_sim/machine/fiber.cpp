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
  paused_ = boost::context::fiber(std::allocator_arg, start, allocator,
                                  [this, body](boost::context::fiber&& left) -> boost::context::fiber {
                                    arrive(std::move(left), nullptr);
                                    for (;;) body(*this);
                                  });
}

void Fiber::pass_to(Fiber& next) {
  if (&next == this) return;
  next.passed_from_ = this;
  void* saved = nullptr;
  if (sanitized()) __sanitizer_start_switch_fiber(&saved, next.stack_.data, next.stack_.bytes);
  boost::context::fiber left = std::move(next.paused_).resume();
  arrive(std::move(left), saved);
}

void Fiber::arrive(boost::context::fiber&& left, void* saved) {
  passed_from_->paused_ = std::move(left);
  if (sanitized()) __sanitizer_finish_switch_fiber(saved, &passed_from_->stack_.data, &passed_from_->stack_.bytes);
}

}  // namespace ds::sim
