#pragma once

#include <optional>

#include "data/audio/byte_source.h"
#include "data/audio/ffmpeg.h"

namespace ds::data {

// The packets of a file's main audio track. FFmpeg gets only these bytes, and can open no other file or URL.
class Demuxer {
 public:
  enum class Framing {
    strict,
    loose,    // frames find their own starts, and tags or other bytes may lie between them
    indexed,  // the declared length is written last, and can be believed
  };
  // Enough to find a packet again.
  struct Place {
    int64_t byte = -1, time = 0;
    int size = 0;
  };

  // Throws if the file is not audio or video in one of the allowed formats, or has no sound.
  explicit Demuxer(const ByteSource& bytes);

  bool is(std::string_view format) const { return format == format_->iformat->name; }
  Framing framing() const { return framing_; }
  const AVStream& track() const { return *track_; }
  double seconds(int64_t ticks) const { return static_cast<double>(ticks) * av_q2d(track_->time_base); }
  std::optional<double> declared_seconds() const { return declared_seconds_; }
  // When its first track of any kind begins.
  double start_seconds() const {
    return format_->start_time == AV_NOPTS_VALUE ? 0 : static_cast<double>(format_->start_time) / AV_TIME_BASE;
  }

  // It lasts until the next call. Null at the end. Throws if the rest of the file cannot be reached.
  const AVPacket* next();
  // Whether the file ended inside a packet.
  bool broke_off() const { return broke_off_; }
  // Goes to that packet or an earlier one, if it can.
  void jump(const Place& place);

 private:
  InputFormat* recognise();
  void choose_track();

  const ByteSource& bytes_;
  ByteCursor cursor_;
  FfmpegPointer<AVIOContext> io_;
  FfmpegPointer<AVFormatContext> format_;
  FfmpegPointer<AVPacket> packet_;
  AVStream* track_ = nullptr;
  Framing framing_ = Framing::strict;
  std::optional<double> declared_seconds_;
  bool broke_off_ = false;
};

}  // namespace ds::data
