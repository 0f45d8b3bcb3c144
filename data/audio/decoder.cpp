#include "data/audio/decoder.h"

#include <algorithm>
#include <cmath>

#include "data/audio/ffmpeg.h"
#include "data/audio/limits.h"
#include "data/audio/media_file.h"
#include "data/audio/sound_file.h"

namespace ds::data {

Decoder::Decoder(const AudioSource& source) : bytes_(source) {
  if (bytes_.size() == 0) fail("{} is empty", bytes_.name());
  if (const std::optional<int>& rate = source.bare_rate())
    reader_ =
        SoundFile::open_bare(bytes_, {.samplerate = *rate, .channels = 1, .format = SF_FORMAT_RAW | SF_FORMAT_FLOAT});
  open();
  select_channel(source.channel());
}

Decoder::Decoder(const std::string& name, int pipe, int raw_rate) : bytes_(name, pipe) {
  constexpr int kRaw = SF_FORMAT_RAW | SF_FORMAT_PCM_16 | SF_ENDIAN_LITTLE;
  if (raw_rate > 0) reader_ = SoundFile::open_bare(bytes_, {.samplerate = raw_rate, .channels = 1, .format = kRaw});
  open();
}

void Decoder::open() {
  if (!reader_) reader_ = SoundFile::open(bytes_);
  if (!reader_) leave_to_ffmpeg("it is not plain WAV, FLAC or SPHERE");
  if (sample_rate() < kMinSampleRate || sample_rate() > kMaxSampleRate) {
    fail("{} has a sample rate of {} Hz, outside {} to {}", bytes_.name(), sample_rate(), kMinSampleRate,
         kMaxSampleRate);
  }
  constexpr size_t kBlockValues = 16384;
  buffer_.resize(std::max<size_t>(kBlockValues / channels(), 1) * channels());
}

void Decoder::leave_to_ffmpeg(std::string_view why) {
  try {
    ffmpeg();
  } catch (const Error& missing) {
    fail<SystemError>("{} needs FFmpeg, because {}. {}", bytes_.name(), why, missing.what());
  }
  std::unique_ptr<FrameReader> next = open_media_file(bytes_);
  if (reader_ && (next->sample_rate() != sample_rate() || next->channels() != channels()))
    fail("{} is damaged: its header does not describe its audio", bytes_.name());
  reader_ = std::move(next);
  for (int64_t at = position_ > 0 ? reader_->seek(position_) : 0, got = 1; at < position_ && got > 0; at += got)
    got = reader_->read(buffer_.data(), std::min(position_ - at, std::ssize(buffer_) / channels()));
}

template <class Work>
auto Decoder::with_reader(const Work& work) try {
  return work(*reader_);
} catch (const SoundFile::Irregular& why) {
  leave_to_ffmpeg(why.what());
  return work(*reader_);
}

void Decoder::select_channel(int channel) {
  if (channel >= channels()) fail("{} has no channel {}, counted from 0", bytes_.name(), channel);
  channel_ = channel;
}

std::optional<int64_t> Decoder::count_samples() {
  const std::optional<int64_t> count = with_reader([](FrameReader& reader) { return reader.count_frames(); });
  if (count == 0) fail("{} has a header but no samples", bytes_.name());
  return count;
}

bool Decoder::skip(int64_t samples) {
  if (samples == 0) return true;
  position_ = with_reader([&](FrameReader& reader) { return reader.seek(samples); });
  decode(samples - position_, [](std::span<const float>) {});
  return position_ == samples;
}

int64_t Decoder::decode(int64_t count, const Consume& consume) {
  const int64_t first = position_;
  while (position_ - first < count) {
    const int64_t wanted = std::min(std::ssize(buffer_) / channels(), count - (position_ - first));
    const int64_t got = with_reader([&](FrameReader& reader) { return reader.read(buffer_.data(), wanted); });
    if (got <= 0 && position_ == 0 && !bytes_.is_pipe()) fail("{} has a header but no samples", bytes_.name());
    if (got <= 0) break;
    const std::span<float> frames = std::span(buffer_).first(got * channels());
    require_finite(frames);
    if (meter_ != nullptr) meter_->add(frames);
    consume(mix_down(frames));
    position_ += got;
  }
  return position_ - first;
}

std::span<const float> Decoder::mix_down(std::span<float> frames) const {
  const size_t width = channels(), count = frames.size() / width;
  for (size_t i = 0; width > 1 && i < count; ++i) {
    float sum = 0;
    for (size_t channel = 0; channel < width; ++channel) sum += frames[i * width + channel];
    frames[i] = channel_ >= 0 ? frames[i * width + channel_] : sum / static_cast<float>(width);
  }
  return frames.first(count);
}

void Decoder::require_finite(std::span<const float> frames) const {
  const auto is_bad = [](float sample) { return !(std::abs(sample) <= kMaxAmplitude); };
  int any_bad = 0;  // unlike a search, this is vectorised
  for (const float sample : frames) any_bad |= is_bad(sample) ? 1 : 0;
  if (any_bad == 0) return;
  const auto bad = std::find_if(frames.begin(), frames.end(), is_bad);
  const int64_t at = position_ + (bad - frames.begin()) / channels();
  fail("{} has a sample that is not finite or is far out of range ({}) at {:.3f} s", bytes_.name(), *bad,
       static_cast<double>(at) / sample_rate());
}

}  // namespace ds::data
