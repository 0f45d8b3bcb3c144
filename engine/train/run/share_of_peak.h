#pragma once

#include <optional>

namespace ds {

// The arithmetic of some steps, over what their GPUs could have done in the same time.
class ShareOfPeak {
 public:
  // Steps with no `seconds_at_peak` are left out: a run may be resumed on a GPU whose peak is not known.
  void add(double seconds_at_peak, double seconds) {
    if (!(seconds_at_peak > 0)) return;
    seconds_at_peak_ += seconds_at_peak;
    seconds_ += seconds;
  }

  std::optional<double> percent() const {
    return seconds_ > 0 ? std::optional(100 * seconds_at_peak_ / seconds_) : std::nullopt;
  }

 private:
  double seconds_at_peak_ = 0, seconds_ = 0;
};

}  // namespace ds
