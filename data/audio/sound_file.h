#pragma once

#include <sndfile.h>

#include <exception>
#include <memory>
#include <optional>

#include "data/audio/byte_source.h"
#include "data/audio/container.h"
#include "data/audio/mp3_stream.h"

namespace ds::data {

// A file opened by libsndfile, which sees it through callbacks that mend the lengths it would get wrong.
class SoundFile {
 public:
  // Throws for a file that is missing, empty, cut short, not audio or in an unsupported encoding.
  explicit SoundFile(const AudioSource& source);
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  const SF_INFO& format() const { return format_; }
  // Whether format().frames can be believed.
  bool length_is_known() const { return format_.frames != SF_COUNT_MAX && !container_.length_is_estimate; }

  bool seek(int64_t frame) { return mp3_ ? mp3_->seek(frame) : sf_seek(sound_.get(), frame, SEEK_SET) == frame; }
  // Returns the number of interleaved frames read. Throws if the system fails to read; see damage() for the rest.
  int64_t read(float* frames, int64_t count);
  // What the decoder found wrong in the last read, or null.
  const char* damage() const;

 private:
  struct Close {
    void operator()(SNDFILE* sound) const { sf_close(sound); }
  };

  bool try_open();
  int64_t seek_bytes(int64_t offset, int whence);
  int64_t read_bytes(char* bytes, int64_t count) noexcept;

  ByteSource file_;
  std::optional<int> bare_rate_;
  Container container_;
  int64_t offset_ = 0;
  std::exception_ptr read_failure_;  // it must not unwind through the library
  SF_INFO format_{};
  std::unique_ptr<SNDFILE, Close> sound_;
  std::unique_ptr<Mp3Stream> mp3_;  // in place of sound_
};

}  // namespace ds::data
