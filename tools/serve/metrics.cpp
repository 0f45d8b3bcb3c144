#include "tools/serve/metrics.h"

#include "common/resident_memory.h"

#include <fmt/format.h>

namespace ds::serve {
namespace {

std::string heading(const char* name, const char* type, const char* help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

template <class Number>
std::string series(const char* name, const char* type, const char* help, Number value) {
  return heading(name, type, help) + fmt::format("{} {}\n", name, value);
}

}  // namespace

void Metrics::count_request(const std::string& route, int status) {
  const std::lock_guard lock(mutex_);
  ++requests_[{route, status}];
}

void Metrics::time_answer(double seconds) {
  const std::lock_guard lock(mutex_);
  ++answers_;
  answer_seconds_ += seconds;
  for (size_t i = 0; i < kBounds.size(); ++i) answers_within_[i] += seconds <= kBounds[i] ? 1 : 0;
}

void Metrics::count_batch(size_t requests, double audio_seconds) {
  const std::lock_guard lock(mutex_);
  ++batches_;
  batched_requests_ += static_cast<int64_t>(requests);
  audio_seconds_ += audio_seconds;
}

std::string Metrics::text(int requests_held, int live_streams) const {
  const std::lock_guard lock(mutex_);
  std::string text = heading("dsengine_requests_total", "counter", "Requests, by route and status.");
  for (const auto& [key, count] : requests_)
    text += fmt::format("dsengine_requests_total{{route=\"{}\",status=\"{}\"}} {}\n", key.first, key.second, count);
  text += heading("dsengine_answer_seconds", "histogram", "From the end of an upload to its result.");
  for (size_t i = 0; i < kBounds.size(); ++i)
    text += fmt::format("dsengine_answer_seconds_bucket{{le=\"{}\"}} {}\n", kBounds[i], answers_within_[i]);
  text += fmt::format(
      "dsengine_answer_seconds_bucket{{le=\"+Inf\"}} {0}\n"
      "dsengine_answer_seconds_sum {1}\n"
      "dsengine_answer_seconds_count {0}\n",
      answers_, answer_seconds_);
  return text + series("dsengine_requests_held", "gauge", "Being uploaded, waiting or running.", requests_held) +
         series("dsengine_live_streams", "gauge", "Open WebSockets.", live_streams) +
         series("dsengine_batches_total", "counter", "Batches run.", batches_) +
         series("dsengine_batched_requests_total", "counter", "Requests in those batches.", batched_requests_) +
         series("dsengine_audio_seconds_total", "counter", "Audio in those batches.", audio_seconds_) +
         series("process_resident_memory_bytes", "gauge", "Resident memory.", resident_memory().now);
}

}  // namespace ds::serve
