#pragma once

#include <sndfile.h>

#include <cstdint>
#include <memory>

struct mpg123_handle_struct;

namespace ds::data {

// An MP3, decoded by libmpg123. libsndfile would use it too, but would let it print on our host's standard error, and
// would stop at a length that is only estimated.
class Mp3Stream {
 public:
  // Reads through `io`, as libsndfile does. Null if the bytes hold no MPEG audio.
  static std::unique_ptr<Mp3Stream> open(const SF_VIRTUAL_IO& io, void* file, SF_INFO& format);

  bool seek(int64_t frame);
  // Returns the number of interleaved frames read.
  int64_t read(float* frames, int64_t count);
  // What was wrong in the last read, or null.
  const char* damage() const { return damage_; }

 private:
  struct Delete {
    void operator()(mpg123_handle_struct* decoder) const;
  };

  SF_VIRTUAL_IO io_{};
  void* file_ = nullptr;
  int channels_ = 0;
  const char* damage_ = nullptr;
  std::unique_ptr<mpg123_handle_struct, Delete> decoder_;
};

}  // namespace ds::data
