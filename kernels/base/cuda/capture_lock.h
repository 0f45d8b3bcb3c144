#pragma once

#include <array>
#include <mutex>

namespace ds::kernels::cuda {

// A wait for a whole device fails while any thread captures a stream of it, and spoils that capture, even a
// thread-local one. So both hold this. Freeing memory and destroying a library's handle make such a wait.
[[nodiscard]] inline std::unique_lock<std::recursive_mutex> capture_lock(int device) {
  static std::array<std::recursive_mutex, 64> of_device;
  return std::unique_lock(of_device[device % of_device.size()]);
}

}  // namespace ds::kernels::cuda
