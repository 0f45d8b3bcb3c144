#include "tests/cuda_sim/libraries/library_call.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/random.h"
#include "tests/cuda_sim/machine/driver_waits.h"
#include "tests/cuda_sim/machine/dry_run.h"

namespace ds::sim {
namespace {

// Poisoning all of a work space of many megabytes would take longer than the arithmetic.
constexpr size_t kPoisonedBytes = 4096;

}  // namespace

LibraryCall::LibraryCall(const char* name, const Handle* handle) : name_(name), handle_(handle) {
  require(handle != nullptr, "the handle must not be null");
  if (handle->device != current_device()) {
    fault("{}: the handle belongs to device {}, but device {} is current", name, handle->device, current_device());
  }
  driver_may_wait(name);
}

void LibraryCall::require(const char* name, bool holds, std::string_view rule) {
  if (!holds) fault("{}: {}", name, rule);
}

void LibraryCall::reads(const char* argument, Range range, size_t alignment) {
  add({argument, range, false}, alignment);
  bytes_moved_ += range.bytes;
}

void LibraryCall::writes(const char* argument, Range range, size_t alignment) {
  add({argument, range, true}, alignment);
  bytes_moved_ += range.bytes;
}

void LibraryCall::scratches(const char* argument, Range range) {
  add({argument, range, true}, 16);
  scratch_ = {range.data, std::min(range.bytes, kPoisonedBytes)};
}

void LibraryCall::add(const Use& use, size_t alignment) {
  if (use.range.bytes == 0) return;
  require_on_device(fmt::format("{}: {}", name_, use.argument), use.range, handle_->device);
  if (use.range.begin() % alignment != 0) fault("{}: {} must be aligned to {} bytes", name_, use.argument, alignment);
  for (const Use& other : uses_) {
    if ((use.written || other.written) && use.range.overlaps(other.range)) {
      fault("{}: {} must not overlap {}", name_, use.argument, other.argument);
    }
  }
  uses_.push_back(use);
}

float LibraryCall::host_scalar(const char* argument, const void* value) const {
  if (value == nullptr || device_of(value) >= 0) fault("{}: {} must point to a float on the host", name_, argument);
  return *static_cast<const float*>(value);
}

void LibraryCall::enqueue(std::function<void()> run) {
  ++tally().library_calls;
  Work work{name_, {}, [run = std::move(run), scratch = scratch_, name = name_, bytes = bytes_moved_] {
              if (dry_run::is_on()) return dry_run::count(name, bytes);
              run();
              if (scratch.bytes != 0) std::memset(const_cast<void*>(scratch.data), kPoison, scratch.bytes);
            }};
  for (const Use& use : uses_) work.memory.push_back(use.range.data);
  local_queue_of(handle_->stream, name_).push(std::move(work));
}

size_t arbitrary_bytes(std::initializer_list<int64_t> key) {
  RandomKey mixed(0);
  for (const int64_t part : key) mixed = mixed / static_cast<uint64_t>(part);
  return 16 * (1 + mixed.bits() % 256);
}

}  // namespace ds::sim
