#include "data/audio/channel_meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ds::data {
namespace {

constexpr int kBlocksPerSecond = 20;
constexpr int64_t kEchoBlocks = 12;  // a line's echo returns within this time
constexpr size_t kStride = 4;        // every fourth frame measures a level as well as all do

// One channel's levels, in dB.
struct ChannelVoice {
  explicit ChannelVoice(const std::vector<float>& all) : levels(&all) {
    std::vector<float> sorted = all;
    std::sort(sorted.begin(), sorted.end());
    floor = sorted[sorted.size() / 10];
    // Someone who says little in a long call still has a voice.
    const auto first_sound = std::upper_bound(sorted.begin(), sorted.end(), std::max(floor + kAboveFloor, kInaudible));
    constexpr int64_t kFewestBlocks = kBlocksPerSecond / 4;
    exists = sorted.end() - first_sound >= kFewestBlocks;
    loud = exists ? *(sorted.end() - 1 - (sorted.end() - first_sound) / 10) : floor;
  }

  // Whether this one often talks while nothing of it reaches the other, and no loud echo of it follows there. Two
  // microphones in one room fail this, and transcribing them apart would give every word twice.
  bool is_unheard_on(const ChannelVoice& other) const {
    constexpr float kSeparation = 30, kFaintEcho = 15;
    for (int64_t delay = 1; delay <= kEchoBlocks; ++delay) {
      if (!is_often_alone(other, delay - 1, delay, kFaintEcho)) return false;
    }
    return is_often_alone(other, 0, 0, kSeparation);
  }

  // The other is heard at both delays, in blocks.
  bool is_often_alone(const ChannelVoice& other, int64_t early, int64_t late, float separation) const {
    constexpr float kTalkingRange = 12, kAtFloor = 5;
    int64_t talking = 0, alone = 0;
    for (int64_t t = 0; t + late < std::ssize(*levels); ++t) {
      const float mine = (*levels)[t] - loud, theirs = std::max((*other.levels)[t + early], (*other.levels)[t + late]);
      if (mine < -kTalkingRange) continue;
      ++talking;
      alone += theirs < other.floor + kAtFloor || theirs - other.loud < mine - separation ? 1 : 0;
    }
    return alone >= std::max<int64_t>(talking / 10, 2);
  }

  static constexpr float kAboveFloor = 15, kInaudible = -70;
  const std::vector<float>* levels;
  float floor, loud;
  bool exists;
};

}  // namespace

ChannelMeter::ChannelMeter(int sample_rate, int channels)
    : block_frames_(sample_rate / kBlocksPerSecond), block_(channels + 1), energies_(channels), levels_(channels) {}

void ChannelMeter::add(std::span<const float> frames) {
  const size_t channels = energies_.size();
  if (channels == 1) return;
  while (!frames.empty()) {
    const size_t count = std::min<size_t>(block_frames_ - frames_, frames.size() / channels);
    for (size_t i = (kStride - frames_ % kStride) % kStride; i < count; i += kStride) {
      double sum = 0;
      for (size_t c = 0; c <= channels; ++c) {
        const double value = c < channels ? frames[i * channels + c] : sum;
        sum += value;
        block_[c].samples += value;
        block_[c].squares += value * value;
      }
    }
    frames = frames.subspan(count * channels);
    if ((frames_ += static_cast<int64_t>(count)) == block_frames_) end_block();
  }
}

void ChannelMeter::end_block() {
  const double count = std::ceil(static_cast<double>(frames_) / kStride);
  const auto variance = [&](Sums sums) {
    return std::max(sums.squares / count - sums.samples * sums.samples / (count * count), 0.0);
  };
  double apart = 0;  // what the sum would have if the channels were unrelated
  for (size_t c = 0; c < energies_.size(); ++c) {
    const double energy = variance(block_[c]);
    energies_[c] += energy;
    apart += energy;
    levels_[c].push_back(static_cast<float>(10 * std::log10(energy + 1e-12)));
  }
  if (variance(block_.back()) < apart / 2) cancelling_energy_ += apart;
  std::fill(block_.begin(), block_.end(), Sums());
  frames_ = 0;
}

int ChannelMeter::audible_channel() const {
  if (cancelling_energy_ <= std::accumulate(energies_.begin(), energies_.end(), 0.0) / 3) return -1;
  return static_cast<int>(std::max_element(energies_.begin(), energies_.end()) - energies_.begin());
}

bool ChannelMeter::are_separate() const {
  constexpr size_t kSurround = 6;  // a film's music and effects are no voices
  if (levels_.size() >= kSurround || levels_[0].empty()) return false;
  std::vector<ChannelVoice> voices;
  for (const std::vector<float>& levels : levels_) {
    if (const ChannelVoice voice(levels); voice.exists) voices.push_back(voice);
  }
  for (const ChannelVoice& voice : voices) {
    const auto hears_it = [&](const ChannelVoice& other) { return &other != &voice && !voice.is_unheard_on(other); };
    if (std::any_of(voices.begin(), voices.end(), hears_it)) return false;
  }
  return voices.size() > 1;
}

float ChannelMeter::peak(int channel, int64_t first, int64_t end) const {
  const std::vector<float>& levels = levels_[channel];
  first = std::clamp<int64_t>(first, 0, std::ssize(levels) - 1);
  return *std::max_element(levels.begin() + first, levels.begin() + std::clamp(end, first + 1, std::ssize(levels)));
}

// When the other is at its loudest and this one is quiet, what it holds is the leak, or else its own noise.
float ChannelMeter::leak_into(int channel, int other) const {
  const std::vector<float>& levels = levels_[other];
  const float loud = ChannelVoice(levels).loud;
  std::vector<float> gains;
  for (int64_t t = 0; t < std::ssize(levels); ++t) {
    if (levels[t] >= loud)
      gains.push_back(peak(channel, t, t + kEchoBlocks) - peak(other, t - kEchoBlocks, t + kEchoBlocks));
  }
  const auto low = gains.begin() + std::ssize(gains) / 6;
  std::nth_element(gains.begin(), low, gains.end());
  return *low;
}

ChannelMeter::LeakTest ChannelMeter::leak_test(int channel) const {
  // In dB. A joint-stereo codec leaks unevenly, so what is faint beside both voices counts as a leak too.
  constexpr float kLoudestLeak = -15, kMargin = 10, kFaintBesideOther = -12, kFaintBesideOwn = -15;
  std::vector<float> limits(channels(), -INFINITY);
  for (int other = 0; other < channels(); ++other) {
    if (const float leak = other == channel ? 0 : leak_into(channel, other); leak < kLoudestLeak)
      limits[other] = std::min(leak + kMargin, kLoudestLeak);
  }
  return [=, this, faint = ChannelVoice(levels_[channel]).loud + kFaintBesideOwn](double start, double end) {
    // A recogniser may mark a word a little before or after its sound.
    const auto first = static_cast<int64_t>(start * kBlocksPerSecond) - 1,
               last = static_cast<int64_t>(end * kBlocksPerSecond) + 2;
    const float own = peak(channel, first, last);
    for (int other = 0; other < channels(); ++other) {
      const float beside = own - peak(other, first - kEchoBlocks, last);
      if (other != channel && (beside < limits[other] || (beside < kFaintBesideOther && own < faint))) return true;
    }
    return false;
  };
}

}  // namespace ds::data
