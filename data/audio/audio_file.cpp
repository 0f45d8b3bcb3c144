#include "data/audio/audio_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "common/error.h"
#include "data/audio/resample.h"
#include "data/audio/sound_file.h"

namespace ds::data {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768000;
// Above 32-bit integers stored as floats, and far below what would overflow a power spectrum.
constexpr float kMaxAmplitude = 1e10F;
constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// Checked mono samples at the file's own rate.
class Decoder {
 public:
  explicit Decoder(const std::filesystem::path& path) : name_(path.string()), file_(path), format_(file_.format()) {
    if (format_.frames == 0) fail("{} has a header but no samples", name_);
    if (format_.samplerate < kMinSampleRate || format_.samplerate > kMaxSampleRate) {
      fail("{} has a sample rate of {} Hz, outside {} to {}", name_, format_.samplerate, kMinSampleRate,
           kMaxSampleRate);
    }
  }

  // The length is as declared, and means nothing unless length_is_known().
  AudioInfo info() const { return {format_.samplerate, format_.channels, format_.frames}; }
  bool length_is_known() const { return file_.length_is_known(); }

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
  double seconds(int64_t samples) const { return static_cast<double>(samples) / format_.samplerate; }

  std::span<const float> mix_down(std::vector<float>& interleaved, int64_t count) const {
    const int channels = format_.channels;
    for (int64_t i = 0; channels > 1 && i < count; ++i) {
      float sum = 0;
      for (int channel = 0; channel < channels; ++channel) sum += interleaved[i * channels + channel];
      interleaved[i] = sum / static_cast<float>(channels);
    }
    return {interleaved.data(), static_cast<size_t>(count)};
  }

  void require_finite(std::span<const float> block) const {
    const auto is_bad = [](float sample) { return !(std::abs(sample) <= kMaxAmplitude); };
    if (std::count_if(block.begin(), block.end(), is_bad) == 0) return;  // unlike a search, a count is vectorised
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
};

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

AudioInfo probe_audio(const std::filesystem::path& path) {
  if (Decoder decoder(path); decoder.length_is_known() && decoder.reaches_declared_end()) return decoder.info();
  Decoder decoder(path);  // a failed seek leaves some decoders unusable
  AudioInfo info = decoder.info();
  info.samples = decoder.decode(kToTheEnd, [](std::span<const float>) {});
  return info;
}

void require_clip_length(const std::filesystem::path& path, const AudioInfo& info) {
  if (info.seconds() <= kMaxClipSeconds) return;
  fail("{} is longer than the limit of {} s for one clip; cut it into utterances", path.string(), kMaxClipSeconds);
}

std::vector<float> read_audio(const std::filesystem::path& path, int sample_rate) {
  Decoder decoder(path);
  AudioInfo info = decoder.info();
  if (decoder.length_is_known()) require_clip_length(path, info);
  std::vector<float> samples = read_mono(decoder, static_cast<int64_t>(kMaxClipSeconds * info.sample_rate) + 1);
  info.samples = std::ssize(samples);
  require_clip_length(path, info);
  return at_rate(std::move(samples), info.sample_rate, sample_rate);
}

std::vector<float> read_audio_segment(const std::filesystem::path& path, int sample_rate, int64_t first,
                                      int64_t count) {
  Decoder decoder(path);
  decoder.skip(first);
  std::vector<float> samples = read_mono(decoder, count);
  if (std::ssize(samples) < count) fail("{} ends before sample {}", path.string(), first + count);
  return at_rate(std::move(samples), decoder.info().sample_rate, sample_rate);
}

}  // namespace ds::data
