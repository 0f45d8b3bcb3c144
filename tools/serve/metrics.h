#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace ds::serve {

// Threads may share it.
class Metrics {
 public:
  // `route` must be one of a fixed few, since each makes a series.
  void count_request(const std::string& route, int status);
  void time_answer(double seconds);
  void count_batch(size_t requests, double audio_seconds);

  // In Prometheus's text format.
  std::string text(int requests_held, int live_streams) const;

 private:
  static constexpr std::array kBounds = {0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0};

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, int64_t> requests_;
  std::array<int64_t, kBounds.size()> answers_within_{};
  int64_t answers_ = 0, batches_ = 0, batched_requests_ = 0;
  double answer_seconds_ = 0, audio_seconds_ = 0;
};

}  // namespace ds::serve
