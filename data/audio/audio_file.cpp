#include "data/audio/audio_file.h"

#include <algorithm>
#include <limits>
#include <span>

#include "common/error.h"
#include "common/profile.h"
#include "data/audio/decoder.h"
#include "data/audio/resample.h"

namespace ds::data {
namespace {

constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

std::vector<float> read_mono(Decoder& decoder, int64_t count) {
  // A damaged header must not be able to claim much memory.
  constexpr int64_t kMaxReserved = 1 << 24;
  std::vector<float> samples;
  if (decoder.length_is_known()) samples.reserve(std::min({count, decoder.info().samples, kMaxReserved}));
  decoder.decode(count,
                 [&](std::span<const float> block) { samples.insert(samples.end(), block.begin(), block.end()); });
  return samples;
}

std::vector<float> at_rate(std::vector<float> samples, int from_rate, int to_rate) {
  if (from_rate == to_rate) return samples;
  return resample(samples, from_rate, to_rate);
}

}  // namespace

AudioInfo probe_audio(const AudioSource& source) {
  if (Decoder decoder(source); decoder.length_is_known() && decoder.reaches_declared_end()) return decoder.info();
  Decoder decoder(source);  // a failed seek leaves some decoders unusable
  AudioInfo info = decoder.info();
  info.samples = decoder.decode(kToTheEnd, [](std::span<const float>) {});
  return info;
}

void require_clip_length(const std::filesystem::path& path, const AudioInfo& info) {
  if (info.seconds() <= kMaxClipSeconds) return;
  fail("{} is longer than the limit of {} s for one clip; cut it into utterances", path.string(), kMaxClipSeconds);
}

std::vector<float> read_audio(const AudioSource& source, int sample_rate) {
  const profile::Span span("read audio");
  Decoder decoder(source);
  AudioInfo info = decoder.info();
  if (decoder.length_is_known()) require_clip_length(source.path(), info);
  std::vector<float> samples = read_mono(decoder, static_cast<int64_t>(kMaxClipSeconds * info.sample_rate) + 1);
  info.samples = std::ssize(samples);
  require_clip_length(source.path(), info);
  return at_rate(std::move(samples), info.sample_rate, sample_rate);
}

std::vector<float> read_audio_segment(const std::filesystem::path& path, int sample_rate, int64_t first, int64_t count,
                                      int channel) {
  Decoder decoder(path);
  decoder.select_channel(channel);
  decoder.skip(first);
  std::vector<float> samples = read_mono(decoder, count);
  if (std::ssize(samples) < count) fail("{} ends before sample {}", path.string(), first + count);
  return at_rate(std::move(samples), decoder.info().sample_rate, sample_rate);
}

}  // namespace ds::data
