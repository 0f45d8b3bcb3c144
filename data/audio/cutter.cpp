#include "data/audio/cutter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace ds::data {
namespace {

// Lengths are in hops of 10 ms, and levels in dB of full scale.
constexpr int64_t kHopsPerSecond = 100;
constexpr int64_t kMedianReach = 3;   // a click of up to this length is no sound
constexpr int64_t kSteadyHops = 150;  // speech dips to its background at least this often
constexpr int64_t kContextHops = kSteadyHops + kMedianReach;
// Of silence, kept before and after a piece. Recorded utterances have about as much.
constexpr int64_t kLeadHops = 38, kTailHops = 22;
constexpr int64_t kBlipHops = 25;  // so brief a sound waits for more, unless a second's pause follows
constexpr int64_t kLongSilenceHops = 300;
constexpr float kNothing = -120, kFaint = -50;
// How far sound rises above its background. Speech stands out less from a loud one.
constexpr float kAboveFaint = 10, kAboveLoud = 6;
// Next to speech this much louder, a sound must rise further, or it is taken for a breath.
constexpr float kFarLouder = 15, kFurther = 5;
constexpr int64_t kBreathReach = 50;

std::vector<float> without_clicks(const std::vector<float>& levels) {
  std::vector<float> medians(levels.size());
  std::array<float, 2 * kMedianReach + 1> near{};
  for (int64_t t = 0; t < std::ssize(levels); ++t) {
    for (int64_t k = 0; k < std::ssize(near); ++k)
      near[k] = levels[std::clamp<int64_t>(t + k - kMedianReach, 0, std::ssize(levels) - 1)];
    std::nth_element(near.begin(), near.begin() + kMedianReach, near.end());
    medians[t] = near[kMedianReach];
  }
  return medians;
}

// At each hop, the highest level that some steady stretch around it never falls below. It follows a change of room or
// microphone at once, where an average would lag.
std::vector<float> background_of(const std::vector<float>& levels) {
  const int64_t count = std::ssize(levels), width = std::min(count, kSteadyHops);
  std::vector<float> background(count, kNothing);
  for (int64_t first = 0; first + width <= count; ++first) {
    float lowest = *std::min_element(levels.begin() + first, levels.begin() + first + width);
    if (width < kSteadyHops) lowest = std::min(lowest, kFaint);  // so short a clip may be all one vowel
    for (int64_t t = first; t < first + width; ++t) background[t] = std::max(background[t], lowest);
  }
  return background;
}

double smoothing_rate(double hertz, int sample_rate) {
  return 1 - std::exp(-2 * std::numbers::pi * hertz / sample_rate);
}

}  // namespace

Cutter::SpeechBand::SpeechBand(int sample_rate)
    : low_rate_(smoothing_rate(200, sample_rate)), high_rate_(smoothing_rate(3000, sample_rate)) {}

float Cutter::SpeechBand::level(std::span<const float> samples) {
  double rumble = rumble_.value_or(samples[0]), sum = 0;
  for (double sample : samples) {
    sample -= rumble += low_rate_ * (sample - rumble);
    sample -= more_rumble_ += low_rate_ * (sample - more_rumble_);
    output_ += high_rate_ * (sample - output_);
    sum += output_ * output_;
  }
  // Digital silence would let these fade into denormal numbers, which are slow.
  for (double* state : {&rumble, &more_rumble_, &output_}) *state = std::abs(*state) < 1e-20 ? 0 : *state;
  rumble_ = rumble;
  return std::max(static_cast<float>(10 * std::log10(sum / static_cast<double>(samples.size()) + 1e-30)), kNothing);
}

Cutter::Cutter(const AudioSource& source, int sample_rate, const CutRules& rules)
    : audio_(source, sample_rate),
      sample_rate_(sample_rate),
      hop_(std::max<int64_t>(sample_rate / kHopsPerSecond, 1)),
      longest_(hops_in(std::max(rules.longest_piece, 1.0))),
      pause_(hops_in(rules.pause)),
      band_(sample_rate) {}

int64_t Cutter::hops_in(double seconds) const { return std::llround(seconds * sample_rate_) / hop_; }

double Cutter::seconds_at(int64_t hop) const { return static_cast<double>(hop * hop_) / sample_rate_; }

void Cutter::fill() {
  if (ended_) return;
  const int64_t wanted = (longest_ + std::max(kLongSilenceHops, pause_) + kContextHops) * hop_ - std::ssize(samples_);
  const std::vector<float> more = audio_.read(wanted);
  ended_ = std::ssize(more) < wanted;
  for (int64_t at = 0; at < std::ssize(more); at += hop_)
    levels_.push_back(band_.level(std::span(more).subspan(at, std::min(hop_, std::ssize(more) - at))));
  samples_.insert(samples_.end(), more.begin(), more.end());
}

std::vector<float> Cutter::heights_above_silence() const {
  const std::vector<float> levels = without_clicks(levels_), background = background_of(levels);
  std::vector<float> heights;
  for (int64_t t = past_; t < std::ssize(levels) - (ended_ ? 0 : kContextHops); ++t) {
    const float loudest = *std::max_element(levels.begin() + std::max<int64_t>(t - kBreathReach, 0),
                                            levels.begin() + std::min(t + kBreathReach, std::ssize(levels)));
    const float rise =
        (background[t] > kFaint ? kAboveLoud : kAboveFaint) + (loudest > levels[t] + kFarLouder ? kFurther : 0);
    heights.push_back(levels[t] - background[t] - rise);
  }
  return heights;
}

int64_t Cutter::end_of_piece(const std::vector<float>& heights, const std::vector<Hops>& pauses) const {
  const auto cut_in = [&](Hops pause) {
    return std::min(pause.begin + std::min(pause.size(), kTailHops + kLeadHops) * kTailHops / (kTailHops + kLeadHops),
                    longest_);
  };
  const int64_t held = std::ssize(heights), sound = !pauses.empty() && pauses[0].begin == 0 ? pauses[0].end : 0;
  std::optional<Hops> widest;
  for (const Hops pause : pauses) {
    if (pause.begin == 0 || pause.begin > longest_) continue;
    if (ended_ && pause.end == held) return std::min({pause.begin + kTailHops, held, longest_});
    const int64_t heard = pause.begin - sound;
    if (pause.size() >= (heard >= kBlipHops ? pause_ : std::max(pause_, kHopsPerSecond))) return cut_in(pause);
    if (heard >= kHopsPerSecond && (!widest || pause.size() >= widest->size())) widest = pause;
  }
  if (held <= longest_) return held;
  if (widest) return cut_in(*widest);
  return std::min_element(heights.begin() + longest_ / 2, heights.begin() + longest_) - heights.begin();
}

void Cutter::drop(int64_t hops) {
  samples_.erase(samples_.begin(), samples_.begin() + std::min(hops * hop_, std::ssize(samples_)));
  first_ += hops;
  const int64_t forgotten = std::max<int64_t>(past_ + hops - kContextHops, 0);
  levels_.erase(levels_.begin(), levels_.begin() + forgotten);
  past_ += hops - forgotten;
}

std::optional<Piece> Cutter::next() {
  fill();
  if (finished()) return std::nullopt;
  const std::vector<float> heights = heights_above_silence();
  const int64_t held = std::ssize(heights);
  std::vector<Hops> pauses;
  for (int64_t t = 0; t < held; ++t) {
    if (heights[t] > 0) continue;
    if (pauses.empty() || pauses.back().end < t) pauses.push_back({t, t});
    ++pauses.back().end;
  }

  const int64_t sound = !pauses.empty() && pauses[0].begin == 0 ? pauses[0].end : 0;
  const bool stays_whole = first_ == 0 && held <= longest_ && std::none_of(pauses.begin(), pauses.end(), [](Hops p) {
                             return p.size() >= kLongSilenceHops;
                           });
  if (const bool all_silent = ended_ && sound == held; all_silent || (!stays_whole && sound > kLeadHops)) {
    drop(all_silent ? held : sound - kLeadHops);
    return std::nullopt;
  }

  const int64_t end = stays_whole ? held : end_of_piece(heights, pauses);
  int64_t sound_end = end;
  while (sound_end > sound && heights[sound_end - 1] <= 0) --sound_end;
  Piece piece{.samples = {samples_.begin(), samples_.begin() + std::min(end * hop_, std::ssize(samples_))},
              .start = seconds()};
  piece.end = piece.start + static_cast<double>(piece.samples.size()) / sample_rate_;
  piece.sound_start = seconds_at(first_ + sound);
  piece.sound_end = std::min(seconds_at(first_ + sound_end), piece.end);
  drop(end);
  return piece;
}

}  // namespace ds::data
