#include <numeric>
#include <optional>

#include "common/profile.h"
#include "data/audio/audio_file.h"
#include "data/audio/decoder.h"
#include "data/audio/resample.h"

namespace ds::data {

class AudioStream::State {
 public:
  State(const AudioSource& source, int sample_rate, int64_t first)
      : decoder_(source),
        meter_(decoder_.sample_rate(), decoder_.channels()),
        from_rate_(decoder_.sample_rate()),
        to_rate_(sample_rate),
        next_(first) {
    if (first < 0) fail("{} has no sample {}", source.name(), first);
    // Decoding starts at an instant that has a sample at both rates, early enough for the filter to have settled.
    const int common = std::gcd(from_rate_, to_rate_);
    int64_t run_up = 0;
    if (from_rate_ != to_rate_) {
      resampler_.emplace(from_rate_, to_rate_);
      run_up = Resampler::kReach * ((to_rate_ + from_rate_ - 1) / from_rate_);
    }
    const int64_t periods = std::max<int64_t>(first - run_up, 0) / (to_rate_ / common);
    held_from_ = periods * (to_rate_ / common);
    ended_ = !decoder_.skip(periods * (from_rate_ / common));
    if (source.channel() == kAudibleMix) decoder_.report_to(meter_);
  }

  const ChannelMeter& meter() const { return meter_; }

  std::vector<float> read(int64_t count) {
    drop_before(next_);
    while (!ended_ && std::ssize(held_) < count) {
      decode(count - std::ssize(held_));
      drop_before(next_);
    }
    const auto end = held_.begin() + std::clamp<int64_t>(count, 0, std::ssize(held_));
    next_ += end - held_.begin();
    return {held_.begin(), end};
  }

 private:
  void drop_before(int64_t sample) {
    const int64_t count = std::min(sample - held_from_, std::ssize(held_));
    held_.erase(held_.begin(), held_.begin() + count);
    held_from_ += count;
  }

  void decode(int64_t wanted) {
    constexpr int64_t kResampledBlock = 4096;
    const int64_t count = resampler_ ? kResampledBlock : wanted;
    const int64_t got = decoder_.decode(count, [&](std::span<const float> block) {
      if (resampler_) {
        resampler_->push(block, held_);
      } else {
        held_.insert(held_.end(), block.begin(), block.end());
      }
    });
    ended_ = got < count;
    if (!ended_ || !resampler_) return;
    resampler_->flush(held_);
    held_.resize(std::max<int64_t>(resampled_length(decoder_.position(), from_rate_, to_rate_) - held_from_, 0));
  }

  Decoder decoder_;
  ChannelMeter meter_;
  int from_rate_, to_rate_;
  std::optional<Resampler> resampler_;
  std::vector<float> held_;
  int64_t held_from_ = 0, next_;  // places in the result
  bool ended_ = false;
};

AudioStream::AudioStream(const AudioSource& source, int sample_rate, int64_t first) try
    : state_(std::make_unique<State>(source, sample_rate, first)) {
} catch (const Error& error) {
  throw BadAudio(error.what());
}

AudioStream::~AudioStream() = default;

std::vector<float> AudioStream::read(int64_t count) try {
  const profile::Span span("read audio");
  return state_->read(count);
} catch (const Error& error) {
  throw BadAudio(error.what());
}

const ChannelMeter& AudioStream::meter() const { return state_->meter(); }

std::vector<float> read_audio_range(const AudioSource& source, int sample_rate, int64_t first, int64_t count) {
  const auto limit = static_cast<int64_t>(kMaxClipSeconds * sample_rate);
  AudioStream stream(source, sample_rate, first);
  std::vector<float> samples = stream.read(std::min(count, limit + 1));
  if (std::ssize(samples) > limit)
    fail("a range of {} is longer than the limit of {} s for one clip", source.name(), kMaxClipSeconds);
  const int channel = stream.meter().audible_channel();
  return channel < 0 ? std::move(samples) : read_audio_range(source.only(channel), sample_rate, first, count);
}

}  // namespace ds::data
