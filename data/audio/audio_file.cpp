#include "data/audio/audio_file.h"

#include <algorithm>
#include <span>

#include "common/error.h"
#include "common/profile.h"
#include "data/audio/decoder.h"
#include "data/audio/resample.h"

namespace ds::data {
namespace {

struct MonoRead {
  std::vector<float> samples;
  int sample_rate = 0;
};

// Up to `count(sample_rate)` samples from `first`. Channels that cancel are read again, for the loudest.
template <class Count>
MonoRead read_mono(const AudioSource& source, int64_t first, const Count& count) {
  Decoder decoder(source);
  MonoRead read{.sample_rate = decoder.sample_rate()};
  if (!decoder.skip(first)) return read;
  ChannelMeter meter(decoder.sample_rate(), decoder.channels());
  if (source.channel() == kAudibleMix) decoder.report_to(meter);
  constexpr int64_t kUsualSeconds = 20;
  read.samples.reserve(std::min(count(read.sample_rate), kUsualSeconds * read.sample_rate));
  decoder.decode(count(read.sample_rate), [&](std::span<const float> block) {
    read.samples.insert(read.samples.end(), block.begin(), block.end());
  });
  const int channel = meter.audible_channel();
  return channel < 0 ? std::move(read) : read_mono(source.only(channel), first, count);
}

std::vector<float> at_rate(std::vector<float> samples, int from_rate, int to_rate) {
  if (from_rate == to_rate) return samples;
  return resample(samples, from_rate, to_rate);
}

}  // namespace

AudioInfo probe_audio(const AudioSource& source) {
  Decoder decoder(source);
  std::optional<int64_t> samples = decoder.count_samples();
  if (!samples) samples = Decoder(source).decode(kToTheEnd, [](std::span<const float>) {});
  return {decoder.sample_rate(), decoder.channels(), *samples};
}

ChannelMeter measure_channels(const AudioSource& source, int64_t first, int64_t count) {
  Decoder decoder(source);
  ChannelMeter meter(decoder.sample_rate(), decoder.channels());
  if (decoder.channels() == 1 || !decoder.skip(first)) return meter;
  decoder.report_to(meter);
  decoder.decode(count, [](std::span<const float>) {});
  return meter;
}

AudioSource audible(const AudioSource& source) {
  return source.channel() == kAudibleMix ? audible(source, measure_channels(source)) : source;
}

AudioSource audible(const AudioSource& source, const ChannelMeter& meter) {
  const int channel = meter.audible_channel();
  return source.only(channel < 0 ? kPlainMix : channel);
}

void require_clip_length(const std::filesystem::path& path, const AudioInfo& info) {
  if (info.seconds() <= kMaxClipSeconds) return;
  fail("{} is longer than the limit of {} s for one clip; cut it into utterances", path.string(), kMaxClipSeconds);
}

std::vector<float> read_audio(const AudioSource& source, int sample_rate) {
  const profile::Span span("read audio");
  MonoRead read = read_mono(source, 0, [](int rate) { return static_cast<int64_t>(kMaxClipSeconds * rate) + 1; });
  require_clip_length(source.path(), {.sample_rate = read.sample_rate, .samples = std::ssize(read.samples)});
  return at_rate(std::move(read.samples), read.sample_rate, sample_rate);
}

std::vector<float> read_audio_segment(const AudioSource& source, int sample_rate, int64_t first, int64_t count) {
  MonoRead read = read_mono(source, first, [count](int /*rate*/) { return count; });
  if (std::ssize(read.samples) < count) fail("{} ends before sample {}", source.name(), first + count);
  return at_rate(std::move(read.samples), read.sample_rate, sample_rate);
}

}  // namespace ds::data
