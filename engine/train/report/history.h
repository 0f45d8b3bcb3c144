#pragma once

#include <deque>
#include <optional>

#include "engine/train/observer.h"
#include "engine/train/report/series.h"

namespace ds::report {

// All that the report shows of a run's logs, in bounded memory.
struct History {
  static constexpr size_t kMostSamples = 8;

  struct Validation {
    int64_t step = 0;
    double wer = 0, cer = 0;
  };
  struct Sample {
    int64_t step = 0;
    SampleTranscript transcript;
  };

  int64_t step = 0, epoch = 0;
  Series loss, gradient_norm, lr;  // the loss of a skipped step is NaN
  Series validation_loss, wer, cer;
  std::optional<Validation> best;  // the lowest WER, and of those the lowest CER

  double seconds = 0, audio_seconds = 0;  // of the steps that were timed
  int64_t timed_steps = 0;
  Series throughput, data_wait_percent, rank_wait_percent;
  std::deque<Sample> samples;  // the latest first
};

}  // namespace ds::report
