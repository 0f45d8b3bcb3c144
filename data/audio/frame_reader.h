#pragma once

#include <cstdint>
#include <optional>

namespace ds::data {

// A library's view of a recording: frames, each with a sample of every channel, at one rate.
class FrameReader {
 public:
  FrameReader() = default;
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  virtual ~FrameReader() = default;

  virtual int sample_rate() const = 0;
  virtual int channels() const = 0;
  // Returns the number of frames, which is 0 at the end. Throws for damage.
  virtual int64_t read(float* frames, int64_t count) = 0;
  // Only before the first read. Goes as near to `frame` as it can without passing it, and returns that place.
  virtual int64_t seek(int64_t frame) = 0;
  // The number of frames, if that is sure without decoding them. Nothing can be read afterwards.
  virtual std::optional<int64_t> count_frames() = 0;
};

}  // namespace ds::data
