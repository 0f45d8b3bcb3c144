#pragma once

#include <deque>
#include <optional>

#include "engine/train/report/series.h"
#include "engine/train/run/observer.h"
#include "engine/train/run/share_of_peak.h"

namespace ds::report {

// All that the report shows of a run's logs, in bounded memory.
struct History {
  static constexpr size_t kMostSamples = 8;
  static constexpr double kLeastSeconds = 0.5;  // a rate over less time is mostly noise

  using NamedSeries = std::vector<std::pair<std::string, Series>>;
  struct Best {
    int64_t step = 0;
    std::vector<std::pair<std::string, double>> errors;
  };
  struct TakenSample {
    int64_t step = 0;
    Sample sample;
  };

  int64_t step = 0, epoch = 0;
  Series loss, gradient_norm, lr;  // the loss of a skipped step is NaN
  Series validation_loss;
  NamedSeries errors;      // by the rate's name
  NamedSeries set_errors;  // the first rate, by the set's name, if there are several
  std::optional<Best> best;

  double seconds = 0, audio_seconds = 0;  // of the steps that were timed
  int64_t timed_steps = 0;
  ShareOfPeak share_of_peak;
  Series throughput{kLeastSeconds}, data_wait_percent{kLeastSeconds}, rank_wait_percent{kLeastSeconds};
  std::deque<TakenSample> samples;  // the latest first
};

}  // namespace ds::report
