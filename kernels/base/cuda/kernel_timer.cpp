#include "kernels/base/cuda/kernel_timer.h"

#include <nvtx3/nvToolsExt.h>

#include <utility>

#include "common/profile.h"

namespace ds::kernels::cuda {

size_t KernelTimer::mark() {
  cudaStream_t native = stream_.native();
  if (used_ == events_.size()) events_.emplace_back(Event::Timed::yes);
  events_[used_].record(native);
  return used_++;
}

void KernelTimer::begin(const char* kernel) {
  const size_t now = mark();
  timed_.push_back({kernel, now, now});
  nvtxRangePushA(kernel);
}

void KernelTimer::end() {
  nvtxRangePop();
  if (!timed_.empty()) timed_.back().end = mark();
}

void KernelTimer::after_wait() {
  const profile::Clock::time_point now = profile::Clock::now();
  const Event& last = events_[std::exchange(used_, 0) - 1];
  const auto time_of = [&](size_t event) {
    const std::chrono::duration<double, std::milli> ago(events_[event].milliseconds_until(last));
    return now - std::chrono::duration_cast<profile::Clock::duration>(ago);
  };
  const std::string device = stream_.device().name();
  for (const Timed& work : std::exchange(timed_, {})) {
    profile::add_device_work(device, work.kernel, time_of(work.begin), time_of(work.end));
  }
}

}  // namespace ds::kernels::cuda
