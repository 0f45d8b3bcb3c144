#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/stopwatch.h"

namespace ds::cli {

// A bar on a terminal, and a plain line now and then when piped. Work is measured in seconds of audio, since batches
// sorted by length differ a great deal in cost.
class Progress {
 public:
  // `share_done` of the work was done before, by a run that is now resumed.
  explicit Progress(double total_audio_seconds, double share_done = 0)
      : total_(total_audio_seconds), done_before_(share_done * total_) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(double audio_seconds, std::string_view detail);
  // "412 audio s/s, 3 min 10 s left"
  std::string pace() const;
  double elapsed() const { return clock_.seconds(); }

 private:
  Stopwatch clock_;
  double total_, done_before_;
  double done_ = 0;
  double shown_at_ = 0;
};

// An OnProgress that shows the same for work on data, once it has lasted a while. Threads may call it at once.
void show_work(std::string_view work, int64_t done, int64_t total);

}  // namespace ds::cli
