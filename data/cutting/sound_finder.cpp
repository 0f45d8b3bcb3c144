#include "data/cutting/sound_finder.h"

#include "data/features/feature_options.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace ds::data {
namespace {

// Lengths are in hops, and levels in dB. A hop's height is the mean over the bands of its power against the
// background's. Its scene is the hops around it.
constexpr int64_t kBands = 16;
constexpr int64_t kClickReach = 4;    // a click that touches up to this many hops is no sound
constexpr int64_t kSmoothReach = 5;   // of the mean power that the background is found in
constexpr int64_t kSteadyHops = 150;  // in each band, speech dips to its background at least this often
// Steady noise reaches a height of 3. Between these two lie both a quiet room's stirrings and speech under noise.
constexpr float kWeakSound = 4, kStrongSound = 10;
// So weak sound counts if its scene has strong sound or peaks that rise above the whole background, or if that is
// louder than a quiet room's. It does not if the peaks are so high that the background masks nothing.
constexpr int64_t kSceneHops = 500;
constexpr float kRisingPeak = 6, kUnmaskedPeak = 30;
// A breath is this far under the speech next to it, and no further than that above the background.
constexpr float kBreathUnder = 25, kBreathAbove = 15;
constexpr int64_t kNearHops = 100;
// The weakest sounds of speech lie far under its peaks. As those sink from clear to masked, more of it may be hidden.
constexpr float kClearPeak = 25, kMaskedPeak = 15;
constexpr int64_t kHiddenHops = 70;
// Where even the peaks are weak sound, whole words may be.
constexpr int64_t kMostHiddenHops = 200;
// Only these two are of full scale. A clip too short to show its background may be all one vowel, if it is audible.
constexpr float kQuietRoom = -50, kAudibleLevel = -44;
constexpr int64_t kContextHops = kSteadyHops + kSmoothReach + kClickReach + kSceneHops + kMostHiddenHops;

FeatureOptions speech_bands(int sample_rate) {
  const auto hop = static_cast<double>(std::max<int64_t>(sample_rate / kHopsPerSecond, 1));
  return {.front_end = &kKaldiFbank,
          .sample_rate = sample_rate,
          .window_stride = (hop + 0.5) / sample_rate,
          .mel_bands = kBands,
          .kaldi = {.window = KaldiWindow::hanning,
                    .preemphasis = 0,
                    .low_freq = 100,
                    .high_freq = std::min(4000.0, sample_rate / 2.0)}};
}

float in_decibels(float power) { return 10 * std::log10(power); }

// Row t of the result is the extreme of rows t to t + width - 1, column by column.
template <class Pick>
std::vector<float> sliding(std::vector<float> rows, int64_t columns, int64_t width, Pick pick) {
  for (int64_t covered = 1; covered < width; covered *= 2) {
    const size_t step = std::min(covered, width - covered) * columns;
    for (size_t i = 0; i + step < rows.size(); ++i) rows[i] = pick(rows[i], rows[i + step]);
    rows.resize(rows.size() - step);
  }
  return rows;
}

// The same for the highest, with `padding` rows of nothing at each end.
std::vector<float> sliding_highest(std::vector<float> rows, int64_t columns, int64_t padding, int64_t width) {
  rows.insert(rows.begin(), padding * columns, -INFINITY);
  rows.insert(rows.end(), padding * columns, -INFINITY);
  return sliding(std::move(rows), columns, width, [](float a, float b) { return std::max(a, b); });
}

std::vector<float> highest_within(int64_t reach, const std::vector<float>& values) {
  return sliding_highest(values, 1, reach, 2 * reach + 1);
}

// At each hop and in each band, the highest power that some steady stretch around it never falls below. It follows a
// change of room or microphone at once, where an average would lag.
std::vector<float> background_of(const std::vector<float>& powers) {
  const int64_t count = std::ssize(powers) / kBands, width = std::min(count, kSteadyHops);
  std::vector<float> means(powers.size());
  for (int64_t t = 0; t < count; ++t) {
    const int64_t first = std::max<int64_t>(t - kSmoothReach, 0), end = std::min(t + kSmoothReach + 1, count);
    const float weight = 1 / static_cast<float>(end - first);
    for (int64_t near = first; near < end; ++near) {
      for (int64_t band = 0; band < kBands; ++band) means[t * kBands + band] += weight * powers[near * kBands + band];
    }
  }
  return sliding_highest(sliding(std::move(means), kBands, width, [](float a, float b) { return std::min(a, b); }),
                         kBands, width - 1, width);
}

std::vector<float> without_clicks(const std::vector<float>& levels) {
  std::vector<float> medians(levels.size());
  std::array<float, 2 * kClickReach + 1> near{};
  const int64_t count = std::ssize(levels), width = std::min(count, std::ssize(near));
  for (int64_t t = 0; t < count; ++t) {
    std::copy_n(levels.begin() + std::clamp<int64_t>(t - kClickReach, 0, count - width), width, near.begin());
    std::nth_element(near.begin(), near.begin() + width / 2, near.begin() + width);
    medians[t] = near[width / 2];
  }
  return medians;
}

std::vector<HopVerdict> verdicts_of(const std::vector<float>& powers) {
  const int64_t count = std::ssize(powers) / kBands;
  const std::vector<float> background = background_of(powers);
  std::vector<float> levels(count), floors(count), heights(count);
  for (int64_t t = 0; t < count; ++t) {
    float power = 0, floor = 0, ratios = 0;
    for (int64_t i = t * kBands; i < (t + 1) * kBands; ++i) {
      power += powers[i];
      floor += background[i];
    }
    // Each band counts against its own background, so that a hum hides nothing in the others. A band that is all but
    // empty holds only what leaks from them.
    const float leak = 1e-6F * floor;
    for (int64_t i = t * kBands; i < (t + 1) * kBands; ++i) ratios += (powers[i] + leak) / (background[i] + leak);
    levels[t] = in_decibels(power);
    floors[t] = in_decibels(floor);
    heights[t] = in_decibels(ratios / kBands);
  }
  levels = without_clicks(levels);
  heights = without_clicks(heights);
  const auto peaks = highest_within(kNearHops, levels), near_heights = highest_within(kNearHops, heights);
  const auto scene_peaks = highest_within(kSceneHops, levels), scene_heights = highest_within(kSceneHops, heights);

  std::vector<HopVerdict> verdicts(count, {.silent = true});
  for (int64_t t = 0; t < count; ++t) {
    const bool breath = levels[t] < std::min(peaks[t] - kBreathUnder, floors[t] + kBreathAbove);
    const float scene_rise = scene_peaks[t] - floors[t];
    const bool in_doubt = scene_rise < kUnmaskedPeak &&
                          (scene_heights[t] > kStrongSound || scene_rise > kRisingPeak || floors[t] > kQuietRoom);
    verdicts[t].height = heights[t];
    verdicts[t].sound = (heights[t] > (in_doubt ? kWeakSound : kStrongSound) && !breath) ||
                        (count < kSteadyHops && levels[t] > kAudibleLevel);
    if (!verdicts[t].sound) continue;
    const float masking = std::clamp((kClearPeak - (peaks[t] - floors[t])) / (kClearPeak - kMaskedPeak), 0.0F, 1.0F);
    const auto reach = near_heights[t] > kStrongSound ? static_cast<int64_t>(masking * kHiddenHops) : kMostHiddenHops;
    for (int64_t near = std::max<int64_t>(t - reach, 0); near < std::min(t + reach + 1, count); ++near)
      verdicts[near].silent = false;
  }
  return verdicts;
}

}  // namespace

SoundFinder::SoundFinder(int sample_rate) : analyzer_(kKaldiFbank.analyzer(speech_bands(sample_rate))) {}

void SoundFinder::measure(std::span<const float> samples, bool last) {
  const int64_t window = analyzer_.framing().length();
  unmeasured_.insert(unmeasured_.end(), samples.begin(), samples.end());
  samples_ += std::ssize(samples);
  if (last && samples_ > 0 && samples_ < window) unmeasured_.resize(window);
  const int64_t frames = analyzer_.framing().frames(std::ssize(unmeasured_));
  if (frames > 0) {
    // From Kaldi's 16-bit scale and the gains of Hann's window and the transform, to a share of full scale.
    const float scale = 1 / (0x1p30F * 0.375F * window * std::bit_ceil(static_cast<uint64_t>(window)) / 2);
    for (const float log_power : analyzer_({.samples = unmeasured_, .total = std::ssize(unmeasured_)}, {0, frames}))
      powers_.push_back(scale * std::exp(log_power));
    unmeasured_.erase(unmeasured_.begin(), unmeasured_.begin() + frames * hop());
  }
  // A window's middle lies in its second hop. Padded audio would start and end with a click, so the outer hops repeat
  // their neighbours.
  const auto repeat = [this](int64_t first) {
    std::array<float, kBands> row{};
    std::copy_n(powers_.begin() + first, kBands, row.begin());
    powers_.insert(powers_.begin() + first, row.begin(), row.end());
    ++measured_hops_;
  };
  if (measured_hops_ == 0 && frames > 0 && samples_ > hop()) repeat(0);
  measured_hops_ += frames;
  while (last && measured_hops_ * hop() < samples_) repeat(std::ssize(powers_) - kBands);
}

std::vector<HopVerdict> SoundFinder::feed(std::span<const float> samples, bool last) {
  measure(samples, last);
  const int64_t end = std::ssize(powers_) / kBands - (last ? 0 : kContextHops);
  if (end <= judged_) return {};
  const std::vector<HopVerdict> all = verdicts_of(powers_);
  std::vector<HopVerdict> fresh(all.begin() + judged_, all.begin() + end);
  judged_ = std::min(end, kContextHops);
  powers_.erase(powers_.begin(), powers_.begin() + (end - judged_) * kBands);
  return fresh;
}

}  // namespace ds::data
