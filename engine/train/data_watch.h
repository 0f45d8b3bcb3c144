#pragma once

#include <string>

#include "engine/train/run/observer.h"

namespace ds {

// Notices that a GPU is kept waiting for data.
class DataWatch {
 public:
  // `could_cache` is whether the run has a --feature-cache that it does not use.
  DataWatch(const kernels::Stream& stream, int workers, bool could_cache)
      : watches_(stream.device().is_cuda()), workers_(workers), could_cache_(could_cache) {}

  // What to change, once in a run. Otherwise "".
  std::string advice_after(const StepReport& report);

 private:
  struct Window {
    int64_t steps = 0;
    double seconds = 0, seconds_waited = 0;
  };

  bool watches_;
  int workers_;
  bool could_cache_;
  int64_t epoch_ = 0;
  Window window_;
};

}  // namespace ds
