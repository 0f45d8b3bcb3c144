// Where decoding can start in the middle of a compressed file, and give the very samples of a whole read.
//
// Most lossy decoders never forget their past: AAC, for one, fills bands from a running noise generator. So a whole
// read also changes to a fresh decoder every few seconds, one that has heard the last second and agrees with the old
// one. A seek then only has to repeat what that decoder heard.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "data/audio/demuxer.h"

namespace ds::data {

struct Restart {
  Demuxer::Place first;  // packet that the fresh decoder hears
  int packets = 0;       // that it hears before it takes over
  double energy = 0;     // of what it makes of the last of them
  int64_t frame = 0;     // where it takes over
  int64_t sound_ticks = 0;
};

// Those that have been found in one file, by any thread.
class Restarts {
 public:
  // They are kept for as long as the process runs, and take 300 bytes for each minute.
  static std::shared_ptr<Restarts> of(const ByteSource& bytes);

  void add(const Restart& restart);
  // The last two at or before `frame`, in order; fewer if there are not so many.
  std::vector<Restart> before(int64_t frame) const;

 private:
  mutable std::mutex mutex_;
  std::vector<Restart> all_;
};

}  // namespace ds::data
