#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "common/error.h"

namespace ds::data {

// The fault of one recording, which need not stop the work on others.
class BadAudio : public Error {
 public:
  using Error::Error;
};

// In place of a channel's number: the mean of all channels unless they cancel, and the mean whatever it holds.
constexpr int kAudibleMix = -1, kPlainMix = -2;

struct ByteRange {
  int64_t first = 0, count = 0;
};

// Where a recording is: in a file, or in memory that must outlive this. It can be read any number of times.
class AudioSource {
 public:
  template <std::convertible_to<std::filesystem::path> Path>
  AudioSource(const Path& path) : path_(path) {}

  // `name` stands for these in messages.
  static AudioSource of_bytes(const std::string& name, std::string_view bytes) {
    AudioSource source(name);
    source.bytes_ = bytes;
    return source;
  }
  // The same, and it keeps their `owner` alive.
  static AudioSource of_bytes(const std::string& name, std::string_view bytes, std::shared_ptr<const void> owner) {
    AudioSource source = of_bytes(name, bytes);
    source.owner_ = std::move(owner);
    return source;
  }
  static AudioSource of_range(const std::filesystem::path& archive, ByteRange range) {
    AudioSource source(archive);
    source.range_ = range;
    return source;
  }
  static AudioSource of_samples(const std::string& name, std::span<const float> samples, int sample_rate) {
    AudioSource source = of_bytes(name, {reinterpret_cast<const char*>(samples.data()), samples.size_bytes()});
    source.bare_rate_ = sample_rate;
    return source;
  }

  // The same recording, of which only this channel, counted from 0, is heard.
  AudioSource only(int channel) const {
    AudioSource source = *this;
    source.channel_ = channel;
    return source;
  }

  // The same recording, which messages call this and not by its path.
  AudioSource called(std::string name) const {
    AudioSource source = *this;
    source.name_ = std::move(name);
    return source;
  }

  const std::filesystem::path& path() const { return path_; }
  std::string name() const { return name_.empty() ? path_.string() : name_; }
  // Absent for a file.
  const std::optional<std::string_view>& bytes() const { return bytes_; }
  // Present if it is only a part of its file.
  const std::optional<ByteRange>& range() const { return range_; }
  // The sample rate, if the bytes are one channel of floats with no header.
  const std::optional<int>& bare_rate() const { return bare_rate_; }
  int channel() const { return channel_; }

 private:
  std::filesystem::path path_;
  std::string name_;
  std::optional<std::string_view> bytes_;
  std::shared_ptr<const void> owner_;
  std::optional<ByteRange> range_;
  std::optional<int> bare_rate_;
  int channel_ = kAudibleMix;
};

}  // namespace ds::data
