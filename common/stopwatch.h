#pragma once

#include <chrono>
#include <utility>

namespace ds {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  // Also starts again.
  double lap() { return std::exchange(*this, {}).seconds(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace ds
