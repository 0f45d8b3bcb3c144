#pragma once

#include <sndfile.h>

#include <memory>

#include "data/audio/byte_source.h"
#include "data/audio/frame_reader.h"
#include "data/audio/truncation.h"

namespace ds::data {

// Plain WAV, FLAC, SPHERE and AIFF, read by libsndfile, which opens and seeks them far faster than FFmpeg does.
class SoundFile : public FrameReader {
 public:
  // The file is not what its header says, and FFmpeg is to judge it.
  class Irregular : public Error {
   public:
    using Error::Error;
  };

  // Null for any other kind of file. Throws for one that was cut short.
  static std::unique_ptr<SoundFile> open(const ByteSource& bytes);
  // Samples with no header, as `format` describes them.
  static std::unique_ptr<SoundFile> open_bare(const ByteSource& bytes, SF_INFO format, int64_t offset = 0);

  // Use those two.
  SoundFile(const ByteSource& bytes, SF_INFO format, int64_t offset, int64_t shown_bytes);

  int sample_rate() const override { return format_.samplerate; }
  int channels() const override { return format_.channels; }
  int64_t read(float* frames, int64_t count) override;
  int64_t seek(int64_t frame) override;
  std::optional<int64_t> count_frames() override;

 private:
  struct Close {
    void operator()(SNDFILE* sound) const { sf_close(sound); }
  };

  static std::unique_ptr<SoundFile> open_wav(const ByteSource& bytes, const WavData& data);
  bool is_flac() const { return (format_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC; }
  bool declares_length() const { return format_.frames != SF_COUNT_MAX && !bytes_.is_pipe(); }
  void require_end_as_declared() const;

  const ByteSource& bytes_;
  ByteCursor cursor_;
  int64_t shown_bytes_;
  SF_INFO format_;
  std::unique_ptr<SNDFILE, Close> sound_;
  int64_t position_ = 0;
  std::optional<WavData> doubted_;  // a pipe's header, until its size has been reached
};

}  // namespace ds::data
