#pragma once

#include <deque>
#include <optional>
#include <tuple>

#include "engine/train/observer.h"
#include "engine/train/report/series.h"

namespace ds::report {

// All that the report shows of a run's logs, in bounded memory.
struct History {
  static constexpr size_t kMostSamples = 8;
  static constexpr double kLeastSeconds = 0.5;  // a rate over less time is mostly noise

  struct Validation {
    int64_t step = 0;
    double wer = 0, cer = 0, loss = 0;

    // The trainer's order, so that the report names the step whose model was kept.
    bool beats(const Validation& other) const {
      return std::tie(wer, cer, loss) < std::tie(other.wer, other.cer, other.loss);
    }
  };
  struct Sample {
    int64_t step = 0;
    SampleTranscript transcript;
  };

  int64_t step = 0, epoch = 0;
  Series loss, gradient_norm, lr;  // the loss of a skipped step is NaN
  Series validation_loss, wer, cer;
  std::optional<Validation> best;

  double seconds = 0, audio_seconds = 0;  // of the steps that were timed
  int64_t timed_steps = 0;
  Series throughput{kLeastSeconds}, data_wait_percent{kLeastSeconds}, rank_wait_percent{kLeastSeconds};
  std::deque<Sample> samples;  // the latest first
};

}  // namespace ds::report
