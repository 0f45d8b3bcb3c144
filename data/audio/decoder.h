#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "common/error.h"
#include "data/audio/audio_file.h"
#include "data/audio/limits.h"
#include "data/audio/sound_file.h"

namespace ds::data {

// Checked mono samples at the file's own rate.
class Decoder {
 public:
  explicit Decoder(const AudioSource& source) : name_(source.name()), file_(source), format_(file_.format()) {
    if (format_.frames == 0) fail("{} has a header but no samples", name_);
    if (format_.samplerate < kMinSampleRate || format_.samplerate > kMaxSampleRate) {
      fail("{} has a sample rate of {} Hz, outside {} to {}", name_, format_.samplerate, kMinSampleRate,
           kMaxSampleRate);
    }
  }

  // The length is as declared, and means nothing unless length_is_known().
  AudioInfo info() const { return {format_.samplerate, format_.channels, format_.frames}; }
  bool length_is_known() const { return file_.length_is_known(); }
  int64_t position() const { return decoded_; }

  // From 0, or -1 for the mean of all.
  void select_channel(int channel) {
    if (channel >= format_.channels) fail("{} has no channel {}, counted from 0", name_, channel);
    channel_ = channel;
  }

  bool reaches_declared_end() {
    std::vector<float> last(format_.channels);
    return file_.seek(format_.frames - 1) && file_.read(last.data(), 1) == 1;
  }

  void skip(int64_t samples) {
    if (samples == 0) return;
    if (format_.seekable == SF_FALSE) {
      decode(samples, [](std::span<const float>) {});
    } else if (!file_.seek(samples)) {
      fail("{} is damaged or ends before sample {}", name_, samples);
    }
    decoded_ = samples;
  }

  // Goes to sample `first`. Returns false, where skip() throws, if the file ends sooner.
  bool skip_within(int64_t first) {
    if (length_is_known() && first >= format_.frames) return false;
    skip(seek_target(first));
    decode(first - decoded_, [](std::span<const float>) {});
    return decoded_ == first;
  }

  // Hands `consume` the next `count` mono samples, or all that are left, a block at a time. Returns their number.
  template <class Consume>
  int64_t decode(int64_t count, const Consume& consume) {
    const int64_t block = std::max(16384 / format_.channels, 1);
    std::vector<float> buffer(block * format_.channels);
    int64_t done = 0;
    while (done < count) {
      const int64_t got = file_.read(buffer.data(), std::min(block, count - done));
      if (const char* damage = file_.damage()) {
        fail("{} is damaged or cut short near {:.2f} s ({})", name_, seconds(decoded_ + got), damage);
      }
      if (got <= 0) {
        require_complete();
        break;
      }
      const std::span<const float> mono = mix_down(buffer, got);
      require_finite(mono);
      consume(mono);
      done += got;
      decoded_ += got;
    }
    return done;
  }

 private:
  // The latest place from which decoding reaches `first` as it would from the start.
  int64_t seek_target(int64_t first) const {
    // A page has at most 255 packets, of 1024 samples in the usual encoders.
    constexpr int64_t kVorbisPage = 1 << 18;
    if (!length_is_known()) return 0;
    switch (format_.format & SF_FORMAT_SUBMASK) {
      // libsndfile misses its mark in the last page.
      case SF_FORMAT_VORBIS: return std::max<int64_t>(std::min(first, format_.frames - kVorbisPage), 0);
      // Their frames lean on earlier ones.
      case SF_FORMAT_MPEG_LAYER_III:
      case SF_FORMAT_OPUS: return std::max<int64_t>(first - format_.samplerate, 0);
      default: return first;
    }
  }

  double seconds(int64_t samples) const { return static_cast<double>(samples) / format_.samplerate; }

  std::span<const float> mix_down(std::vector<float>& interleaved, int64_t count) const {
    const int channels = format_.channels;
    for (int64_t i = 0; channels > 1 && i < count; ++i) {
      float sum = 0;
      for (int channel = 0; channel < channels; ++channel) sum += interleaved[i * channels + channel];
      interleaved[i] = channel_ >= 0 ? interleaved[i * channels + channel_] : sum / static_cast<float>(channels);
    }
    return {interleaved.data(), static_cast<size_t>(count)};
  }

  void require_finite(std::span<const float> block) const {
    const auto is_bad = [](float sample) { return !(std::abs(sample) <= kMaxAmplitude); };
    int any_bad = 0;  // unlike a search, this is vectorised
    for (const float sample : block) any_bad |= is_bad(sample) ? 1 : 0;
    if (any_bad == 0) return;
    const auto bad = std::find_if(block.begin(), block.end(), is_bad);
    fail("{} has a sample that is not finite or is far out of range ({}) at {:.3f} s", name_, *bad,
         seconds(decoded_ + (bad - block.begin())));
  }

  void require_complete() const {
    if (length_is_known() && decoded_ < format_.frames) {
      fail("{} is damaged or cut short: it declares {:.2f} s but holds {:.2f} s", name_, seconds(format_.frames),
           seconds(decoded_));
    }
    if (decoded_ == 0) fail("{} has a header but no samples", name_);
  }

  std::string name_;
  SoundFile file_;
  SF_INFO format_;
  int64_t decoded_ = 0;
  int channel_ = -1;
};

}  // namespace ds::data
