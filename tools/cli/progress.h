#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace ds::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// A bar on a terminal, and a plain line now and then when piped. Work is measured in seconds of audio, since batches
// sorted by length differ a great deal in cost.
class Progress {
 public:
  explicit Progress(double total_audio_seconds) : total_(total_audio_seconds) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(double audio_seconds, std::string_view detail);
  // "412 audio s/s, 3 min 10 s left"
  std::string pace() const;
  double elapsed() const { return clock_.seconds(); }

 private:
  Stopwatch clock_;
  double total_;
  double done_ = 0;
  double shown_at_ = 0;
};

}  // namespace ds::cli
