#include "data/features/pitch.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "data/features/neighbours.h"

namespace ds::data {
namespace {

constexpr int kPitchRate = 4000, kPitchCutoff = 1000;  // Hz
constexpr float kLowestPitch = 50, kHighestPitch = 400;
constexpr double kPeriodRatio = 1.005;  // from one candidate to the next
// The whole lags, in samples, that cover those periods with half of the interpolating filter to spare.
constexpr int kFirstLag = 8, kLastLag = 82, kLags = kLastLag - kFirstLag + 1;
constexpr int kLagZeroCrossings = 5;
constexpr double kBallast = 7000;       // makes quiet frames indifferent, so that the path runs straight through them
constexpr float kSoftLowestPitch = 10;  // favours the shortest of periods that are multiples of one another
constexpr double kJumpCost = 0.1;       // times the squared change of the log pitch

using LagValues = std::array<float, kLags>;

// Viterbi's step: after[i] is the least of before[j] + weight (i - j)^2, and from[i] is the first such j. That never
// falls as i rises, so the states that are done bound the search of those between them.
void cheapest_jumps(std::span<const float> before, float weight, std::span<float> after, std::span<uint16_t> from) {
  const int states = static_cast<int>(before.size());
  for (int gap = static_cast<int>(std::bit_floor(before.size())); gap > 0; gap /= 2) {
    for (int i = gap - 1; i < states; i += 2 * gap) {
      const int first = i >= gap ? from[i - gap] : 0, last = i + gap < states ? from[i + gap] : states - 1;
      float least = std::numeric_limits<float>::infinity();
      int best = first;
      for (int j = first; j <= last; ++j) {
        const float cost = before[j] + weight * static_cast<float>((i - j) * (i - j));
        best = cost < least ? j : best;
        least = std::min(least, cost);
      }
      after[i] = least;
      from[i] = static_cast<uint16_t>(best);
    }
  }
}

double variance_of(std::span<const float> samples) {
  double sum = 0, squares = 0;
  for (const double sample : samples) {
    sum += sample;
    squares += sample * sample;
  }
  const double count = std::max<double>(static_cast<double>(samples.size()), 1);
  return squares / count - sum / count * sum / count;
}

// The paper's fit to the Keele database.
double voicing_probability(double correlation) {
  const double c = std::min(std::abs(correlation), 1.0);
  const double logit =
      -5.2 + 5.4 * std::exp(7.5 * (c - 1)) + 4.8 * c - 2 * std::exp(-10 * c) + 4.2 * std::exp(20 * (c - 1));
  return 1 / (1 + std::exp(-logit));
}

}  // namespace

// A sinc under a Hann window. `place` is in samples, and `cutoff` in cycles per sample.
PitchTracker::Taps::Taps(double place, double cutoff, int zero_crossings) {
  const double reach = zero_crossings / (2 * cutoff);
  first = static_cast<int64_t>(std::ceil(place - reach));
  for (int64_t n = first; static_cast<double>(n) <= place + reach; ++n) {
    const double angle = std::numbers::pi * (static_cast<double>(n) - place);
    const double sinc = angle == 0 ? 2 * cutoff : std::sin(2 * cutoff * angle) / angle;
    weights.push_back(static_cast<float>(sinc * (1 + std::cos(angle / reach)) / 2));
  }
}

float PitchTracker::Taps::operator()(std::span<const float> samples, int64_t shift) const {
  const int64_t start = first + shift, end = std::min(start + std::ssize(weights), std::ssize(samples));
  float sum = 0;
  for (int64_t n = std::max<int64_t>(start, 0); n < end; ++n) sum += weights[n - start] * samples[n];
  return sum;
}

// The normalised cross-correlation of a frame with the signal at each whole lag after it.
class PitchTracker::Correlator {
 public:
  Correlator(std::span<const float> signal, int window)
      : signal_(signal), window_(window), excerpt_(window + kLastLag) {}

  // `ballast` is added to the product of the two energies.
  LagValues operator()(int64_t start, double ballast) {
    for (int64_t n = 0; n < std::ssize(excerpt_); ++n)
      excerpt_[n] = start + n >= 0 && start + n < std::ssize(signal_) ? signal_[start + n] : 0;
    const auto mean = static_cast<float>(std::accumulate(excerpt_.begin(), excerpt_.begin() + window_, 0.0) / window_);
    for (float& sample : excerpt_) sample -= mean;

    LagValues products{}, energies{};
    float energy = 0;
    for (int n = 0; n < window_; ++n) {
      const float sample = excerpt_[n];
      const float* later = &excerpt_[n + kFirstLag];
      energy += sample * sample;
      for (int lag = 0; lag < kLags; ++lag) {
        products[lag] += sample * later[lag];
        energies[lag] += later[lag] * later[lag];
      }
    }
    for (int lag = 0; lag < kLags; ++lag) {
      const double norm = std::sqrt(static_cast<double>(energy) * energies[lag] + ballast);
      products[lag] = norm > 0 ? static_cast<float>(products[lag] / norm) : 0;
    }
    return products;
  }

 private:
  std::span<const float> signal_;
  int window_;
  std::vector<float> excerpt_;
};

PitchTracker::PitchTracker(const FeatureOptions& options)
    : sample_rate_(options.sample_rate),
      stride_(options.stride_samples()),
      window_(static_cast<int>(kPitchRate * options.window_size)),
      snip_edges_(options.kaldi.snip_edges) {
  if (sample_rate_ < 2 * kPitchCutoff)
    fail<UsageError>("--pitch needs a --sample-rate of at least {}, not {}", 2 * kPitchCutoff, sample_rate_);
  for (int phase = 0; phase < kPitchRate / std::gcd(kPitchRate, sample_rate_); ++phase)
    phases_.emplace_back(1.0 * phase * sample_rate_ / kPitchRate, 1.0 * kPitchCutoff / sample_rate_,
                         /*zero_crossings=*/1);
  for (int index = 0;; ++index) {
    const double period = std::pow(kPeriodRatio, index) / kHighestPitch;
    if (period * kLowestPitch > 1) break;
    periods_.push_back(static_cast<float>(period));
    candidates_.emplace_back(period * kPitchRate - kFirstLag, /*cutoff=*/0.5, kLagZeroCrossings);
  }
  shares_.resize(kLags);
  for (int state = 0; state < std::ssize(candidates_); ++state) {
    const Taps& taps = candidates_[state];
    for (int64_t lag = std::max<int64_t>(taps.first, 0);
         lag < std::min<int64_t>(taps.first + std::ssize(taps.weights), kLags); ++lag) {
      if (shares_[lag].weights.empty()) shares_[lag].first = state;
      shares_[lag].weights.push_back(taps.weights[lag - taps.first]);
    }
  }
}

std::vector<float> PitchTracker::at_candidates(std::span<const float> at_lags) const {
  std::vector<float> values(candidates_.size());
  for (int lag = 0; lag < kLags; ++lag) {
    const Shares& shares = shares_[lag];
    const float value = at_lags[lag];
    for (size_t i = 0; i < shares.weights.size(); ++i) values[shares.first + i] += shares.weights[i] * value;
  }
  return values;
}

std::vector<float> PitchTracker::downsampled(std::span<const float> samples) const {
  const int64_t phases = std::ssize(phases_), cycle = phases * sample_rate_ / kPitchRate;
  std::vector<float> signal((std::ssize(samples) * kPitchRate + sample_rate_ - 1) / sample_rate_);
  for (int64_t n = 0; n < std::ssize(signal); ++n) signal[n] = phases_[n % phases](samples, n / phases * cycle);
  return signal;
}

int64_t PitchTracker::start_of(int64_t frame) const {
  if (snip_edges_) return frame * stride_ * kPitchRate / sample_rate_;
  return (2 * frame + 1) * stride_ * kPitchRate / 2 / sample_rate_ - (window_ + kLastLag) / 2;
}

std::vector<PitchFrame> PitchTracker::operator()(std::span<const float> samples, int64_t frames) const {
  if (frames == 0) return {};
  const std::vector<float> signal = downsampled(samples);
  // Downsampling rounds the length up, which may make room for another frame. It has a say in the path.
  if (start_of(frames) + (snip_edges_ ? window_ : (window_ + kLastLag) / 2) <= std::ssize(signal)) ++frames;
  // Kaldi measures it before it flushes the last two samples out of its filter.
  const double usual_energy =
      variance_of(std::span(signal).first(std::max<int64_t>(std::ssize(signal) - 2, 0))) * window_;
  const double ballast = kBallast * usual_energy * usual_energy;
  const int states = static_cast<int>(periods_.size());

  Correlator correlate(signal, window_);
  const auto jump_cost = static_cast<float>(kJumpCost * std::log(kPeriodRatio) * std::log(kPeriodRatio));
  // In quiet stretches many paths are nearly as good. Costs are rounded as Kaldi rounds them, to choose as it does.
  std::vector<float> costs(states), arrived(states);
  std::vector<uint16_t> from(frames * states);
  for (int64_t frame = 0; frame < frames; ++frame) {
    cheapest_jumps(costs, jump_cost, arrived, std::span(from).subspan(frame * states, states));
    const std::vector<float> correlations = at_candidates(correlate(start_of(frame), ballast));
    for (int state = 0; state < states; ++state) {
      const float correlation = correlations[state];
      costs[state] = arrived[state] + (1 - correlation + kSoftLowestPitch * periods_[state] * correlation);
    }
    const float least = *std::min_element(costs.begin(), costs.end());
    for (float& cost : costs) cost -= least;
  }

  std::vector<PitchFrame> track(frames);
  int64_t state = std::min_element(costs.begin(), costs.end()) - costs.begin();
  for (int64_t frame = frames - 1; frame >= 0; --frame) {
    track[frame] = {candidates_[state](correlate(start_of(frame), /*ballast=*/0)), 1 / periods_[state]};
    state = from[frame * states + state];
  }
  return track;
}

std::vector<float> pitch_features(std::span<const PitchFrame> track) {
  constexpr int64_t kMeanReach = 75;  // frames on each side
  constexpr double kVoicingScale = 2, kPitchScale = 2, kSlopeScale = 10;
  const int64_t frames = std::ssize(track);
  std::vector<float> log_pitch(frames);
  // The mean is weighted by voicing. These are the sums up to each frame.
  std::vector<double> weights(frames + 1), weighted(frames + 1);
  for (int64_t t = 0; t < frames; ++t) {
    log_pitch[t] = std::log(track[t].hertz);
    const double weight = voicing_probability(track[t].correlation);
    weights[t + 1] = weights[t] + weight;
    weighted[t + 1] = weighted[t] + weight * log_pitch[t];
  }

  const std::vector<float> slopes = with_deltas(log_pitch, 1);
  std::vector<float> features;
  features.reserve(frames * kPitchWidth);
  for (int64_t t = 0; t < frames; ++t) {
    const int64_t begin = std::max<int64_t>(t - kMeanReach, 0), end = std::min(t + kMeanReach + 1, frames);
    const double mean = (weighted[end] - weighted[begin]) / (weights[end] - weights[begin]);
    const double voicing = std::pow(1.0001 - std::clamp(track[t].correlation, -1.0F, 1.0F), 0.15) - 1;
    for (const double value :
         {kVoicingScale * voicing, kPitchScale * (log_pitch[t] - mean), kSlopeScale * slopes[3 * t + 1]})
      features.push_back(static_cast<float>(value));
  }
  return features;
}

}  // namespace ds::data
