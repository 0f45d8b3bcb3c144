#pragma once

#include <cuda_runtime_api.h>

#include "kernels/base/cuda/status.h"

namespace ds::kernels::cuda {

// For the answer to a query. Throws if the work has failed.
inline bool is_done(cudaError_t status) {
  if (status == cudaErrorNotReady) return false;
  check(status, "queued work");
  return true;
}

// A place in a stream of the current device.
class Event {
 public:
  enum class Timed { no, yes };

  explicit Event(Timed timed = Timed::no) {
    DS_CUDA(cudaEventCreateWithFlags, &event_, timed == Timed::yes ? cudaEventDefault : cudaEventDisableTiming);
  }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { cudaEventDestroy(event_); }

  void record(cudaStream_t stream) { DS_CUDA(cudaEventRecord, event_, stream); }
  void hold_back(cudaStream_t stream) const { DS_CUDA(cudaStreamWaitEvent, stream, event_, 0); }
  bool happened() const { return is_done(cudaEventQuery(event_)); }
  // Both must be timed, and must have happened.
  float milliseconds_until(const Event& later) const {
    float milliseconds = 0;
    DS_CUDA(cudaEventElapsedTime, &milliseconds, event_, later.event_);
    return milliseconds;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

}  // namespace ds::kernels::cuda
