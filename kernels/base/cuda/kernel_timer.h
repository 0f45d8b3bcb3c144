#pragma once

#include <deque>
#include <vector>

#include "kernels/base/cuda/event.h"
#include "kernels/base/cuda/stream.h"

namespace ds::kernels::cuda {

// Times a stream's kernels for the profile with events, so that the host need not wait for each. It also marks them as
// NVTX ranges, which Nsight Systems shows.
class KernelTimer final : public CudaStream::Attachment {
 public:
  explicit KernelTimer(CudaStream& stream) : stream_(stream) {}

  void begin(const char* kernel);
  void end();
  // These come around a wait for the stream, whose end is when the GPU's clock is compared with the host's.
  void before_wait() { mark(); }
  void after_wait();

 private:
  struct Timed {
    const char* kernel;
    size_t begin, end;  // of the events
  };

  size_t mark();

  CudaStream& stream_;
  std::deque<Event> events_;  // reused after each wait
  size_t used_ = 0;
  std::vector<Timed> timed_;
};

}  // namespace ds::kernels::cuda
