#include "tools/bench/streaming.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "common/resident_memory.h"
#include "common/stopwatch.h"
#include "data/audio/audio_file.h"
#include "engine/infer/live.h"
#include "engine/infer/recognize.h"

namespace ds::cli {
namespace {

// Each end of the stream is measured over this much audio.
constexpr double kMeasuredSeconds = 30;

double quantile_ms(std::vector<double> seconds, double share) {
  const auto at = seconds.begin() + std::lround(share * static_cast<double>(seconds.size() - 1));
  std::nth_element(seconds.begin(), at, seconds.end());
  return 1000 * *at;
}

// Feeds a recording again and again.
class Replayer {
 public:
  Replayer(LiveRecognizer& recognizer, std::vector<float> recording, int64_t chunk_samples)
      : recognizer_(recognizer), recording_(std::move(recording)), chunk_(chunk_samples) {}

  double feed() {
    for (float& sample : chunk_) sample = recording_[next_++ % recording_.size()];
    const Stopwatch clock;
    recognizer_.feed(chunk_);
    return clock.seconds();
  }

  nlohmann::ordered_json measure(int64_t chunks) {
    std::vector<double> feeds, partials;
    size_t words = 0;
    settled_ = recognizer_.settled_words();
    while (std::ssize(feeds) < chunks) {
      feeds.push_back(feed());
      const Stopwatch clock;
      const size_t first = std::exchange(settled_, recognizer_.settled_words());
      words = first + recognizer_.partial_from(first).words.size();
      partials.push_back(clock.seconds());
    }
    return {{"feed_ms_median", quantile_ms(feeds, 0.5)},
            {"feed_ms_mean", 1000 * std::reduce(feeds.begin(), feeds.end()) / static_cast<double>(chunks)},
            {"feed_ms_p99", quantile_ms(feeds, 0.99)},
            {"partial_ms_median", quantile_ms(partials, 0.5)},
            {"words", words},
            {"peak_rss_mib", resident_memory().peak >> 20}};
  }

 private:
  LiveRecognizer& recognizer_;
  std::vector<float> recording_, chunk_;
  size_t next_ = 0, settled_ = 0;
};

}  // namespace

void StreamingOptions::describe(OptionList& list, const std::function<bool()>& in_use) {
  list.group("Streaming");
  list.add("audio", audio, "A recording, which is repeated").only_with("--mode stream", in_use);
  list.add("chunk-seconds", chunk_seconds, "Audio that is fed at a time")
      .within(0.001, 30)
      .only_with("--mode stream", in_use);
  list.add("stream-seconds", stream_seconds, "Audio that comes before the second measurement")
      .within(kMeasuredSeconds, 360000)
      .only_with("--mode stream", in_use);
}

std::string time_streaming(Stream& stream, const Model& model, int threads, const StreamingOptions& options) {
  if (options.audio.empty()) fail<UsageError>("--mode stream needs --audio");
  if (const std::string why = why_cannot_stream(model); !why.empty()) throw Error(why);
  const int sample_rate = model.features().options().sample_rate;
  std::vector<float> recording = data::read_audio(options.audio, sample_rate);
  if (recording.empty()) fail("{} holds no samples", options.audio);

  LiveRecognizer recognizer(stream, model, decode_options(model), sample_rate);
  Replayer replayer(recognizer, std::move(recording), std::llround(options.chunk_seconds * sample_rate));
  const auto chunks_in = [&](double seconds) { return std::llround(seconds / options.chunk_seconds); };
  nlohmann::ordered_json report = {{"mode", "stream"},
                                   {"device", stream.device().name()},
                                   {"hardware", stream.hardware()},
                                   {"threads", threads},
                                   {"parameters", model.parameters().weight_count()},
                                   {"chunk_s", options.chunk_seconds},
                                   {"stream_s", options.stream_seconds},
                                   {"latency_s", recognizer.latency_seconds()}};
  report["start"] = replayer.measure(chunks_in(kMeasuredSeconds));
  for (int64_t chunk = chunks_in(kMeasuredSeconds); chunk < chunks_in(options.stream_seconds); ++chunk) replayer.feed();
  report["end"] = replayer.measure(chunks_in(kMeasuredSeconds));
  const Stopwatch clock;
  recognizer.finish();
  report["finish_ms"] = 1000 * clock.seconds();
  return report.dump();
}

}  // namespace ds::cli
