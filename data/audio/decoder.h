#pragma once

#include <functional>
#include <memory>
#include <span>

#include "data/audio/byte_source.h"
#include "data/audio/channel_meter.h"
#include "data/audio/frame_reader.h"

namespace ds::data {

// Checked samples of a recording, at its own rate. Every failure names it and the cause.
class Decoder {
 public:
  using Consume = std::function<void(std::span<const float>)>;

  explicit Decoder(const AudioSource& source);
  // A `raw_rate` above 0 means 16-bit little-endian samples of one channel, with no header.
  Decoder(const std::string& name, int pipe, int raw_rate);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;

  int sample_rate() const { return reader_->sample_rate(); }
  int channels() const { return reader_->channels(); }
  int64_t position() const { return position_; }

  // From 0; a negative one is the mean of all.
  void select_channel(int channel);
  // It hears all channels of what is decoded from now on, and must outlive that.
  void report_to(ChannelMeter& meter) { meter_ = &meter; }

  // The length, if it is sure without decoding all. Nothing can be decoded afterwards.
  std::optional<int64_t> count_samples();
  // Only at the start. Returns false if the file ends sooner.
  bool skip(int64_t samples);
  // Hands `consume` the next `count` mono samples, or all that are left, a block at a time. Returns their number.
  int64_t decode(int64_t count, const Consume& consume);

 private:
  void open();
  void leave_to_ffmpeg(std::string_view why);
  template <class Work>
  auto with_reader(const Work& work);
  std::span<const float> mix_down(std::span<float> frames) const;
  void require_finite(std::span<const float> frames) const;

  ByteSource bytes_;
  std::unique_ptr<FrameReader> reader_;
  std::vector<float> buffer_;
  ChannelMeter* meter_ = nullptr;
  int64_t position_ = 0;
  int channel_ = -1;
};

}  // namespace ds::data
