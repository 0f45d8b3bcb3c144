#pragma once

#include <string>
#include <tuple>
#include <vector>

#include "data/audio/ffmpeg.h"

namespace ds::data {

struct FrameFormat {
  int sample_rate = 0, channels = 0;
};

// Turns a track's packets into interleaved floats of one format, however the track's own may change.
class Codec {
 public:
  // An empty `format` becomes that of the first frame. `name` is the file's.
  Codec(const AVStream& track, FrameFormat format, const std::string& name);

  FrameFormat format() const { return format_; }
  // Appends to `samples`. Null marks the end. Returns whether the packet was sound.
  bool decode(const AVPacket* packet, std::vector<float>& samples);
  // Whether the last packet was an MP3 frame that lacks its end, which the decoder conceals.
  bool last_was_partial() const { return last_was_partial_; }

 private:
  bool follow_format(std::vector<float>& samples);
  // Null takes what the converter holds back.
  void convert(const AVFrame* frame, std::vector<float>& samples);

  FrameFormat format_;
  FfmpegPointer<AVCodecContext> context_;
  FfmpegPointer<AVFrame> frame_;
  FfmpegPointer<SwrContext> converter_;
  std::tuple<int, int, int> converted_;  // its input's type, rate and channels
  bool last_was_partial_ = false;
};

}  // namespace ds::data
