// The state that all parts of the simulator share. One lock guards all of it, so the virtual devices take turns: each
// entry point takes the lock, and everything else in this folder expects it to be held.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>

#include "tests/cuda_sim/simulator.h"

namespace ds::sim {

inline constexpr int kMaxDevices = 16;
inline constexpr size_t kDeviceBytes = size_t{4} << 30;

using Lock = std::unique_lock<std::mutex>;
[[nodiscard]] Lock lock_machine();

Counters& tally();
// Of the calling host thread.
int& current_device();
// The same number for one GPU in every process.
inline int physical_gpu(int device) { return settings().first_gpu + device; }

[[noreturn]] void abort_with(const std::string& message);

// Ends the process for something that a GPU would get wrong, perhaps silently. No caller can swallow this.
template <class... Args>
[[noreturn]] void fault(fmt::format_string<Args...> format, Args&&... args) {
  abort_with(fmt::vformat(format, fmt::make_format_args(args...)));
}

// For a use of CUDA that is legal, but that nothing has needed yet.
[[noreturn]] inline void not_imitated(std::string_view what) {
  fault("{} is not imitated; add it to tests/cuda_sim", what);
}

// One T that is never destroyed, because static objects elsewhere may free device memory as the process exits.
template <class T>
T& immortal() {
  static T* const object = new T;
  return *object;
}

}  // namespace ds::sim
