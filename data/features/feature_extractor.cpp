#include "data/features/feature_extractor.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "data/features/mel_bank.h"
#include "data/features/power_spectrum.h"

namespace ds::data {
namespace {

// About the energy that rounding to 16 bits leaves in one bin.
constexpr float kMelEnergyFloor = 1e-8F;
// Keeps silence, whose deviation is zero, finite.
constexpr double kDeviationFloor = 1e-5;

// `phase` runs from 0 to 1 over the window.
double window_value(WindowShape shape, double phase) {
  const double angle = 2 * std::numbers::pi * phase;
  switch (shape) {
    case WindowShape::hamming: return 0.54 - 0.46 * std::cos(angle);
    case WindowShape::hann: return 0.5 - 0.5 * std::cos(angle);
    case WindowShape::blackman: return 0.42 - 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle);
    case WindowShape::bartlett: break;
  }
  return 1 - std::abs(2 * phase - 1);
}

std::vector<float> make_window(const FeatureOptions& options) {
  const int length = options.window_samples();
  const double period = options.symmetry == WindowSymmetry::symmetric ? length - 1 : length;
  std::vector<float> window(length);
  for (int n = 0; n < length; ++n) window[n] = static_cast<float>(window_value(options.window, n / period));
  return window;
}

// Mirrors about the end samples, again and again if the clip is shorter than the margin.
float reflected(std::span<const float> samples, int64_t index) {
  const int64_t last = std::ssize(samples) - 1;
  if (last == 0) return samples[0];
  const int64_t folded = std::abs(index) % (2 * last);
  return samples[folded <= last ? folded : 2 * last - folded];
}

// `margin` samples of padding at each end, and then `spare` zeros.
std::vector<float> pad(std::span<const float> samples, EdgePadding padding, int margin, int spare) {
  const int64_t count = std::ssize(samples);
  std::vector<float> padded(count + 2 * margin + spare);
  std::copy(samples.begin(), samples.end(), padded.begin() + margin);
  for (int i = 0; padding == EdgePadding::reflect && i < margin; ++i) {
    padded[i] = reflected(samples, i - margin);
    padded[margin + count + i] = reflected(samples, count + i);
  }
  return padded;
}

// With the unbiased deviation, as deepspeech.pytorch has it.
void normalize(std::vector<float>& features, int width, bool per_band) {
  const auto count = static_cast<double>(per_band ? features.size() / width : features.size());
  const auto sum_over_frames = [&](const auto& term) {
    std::vector<double> sums(width);
    for (size_t row = 0; row < features.size(); row += width) {
      for (int band = 0; band < width; ++band) sums[band] += term(features[row + band], band);
    }
    if (!per_band) std::fill(sums.begin(), sums.end(), std::accumulate(sums.begin(), sums.end(), 0.0));
    return sums;
  };

  std::vector<float> means(width), scales(width);
  const std::vector<double> sums = sum_over_frames([](float x, int /*band*/) { return x; });
  for (int band = 0; band < width; ++band) means[band] = static_cast<float>(sums[band] / count);
  const std::vector<double> squares =
      sum_over_frames([&](float x, int band) { return (x - means[band]) * (x - means[band]); });
  for (int band = 0; band < width; ++band) {
    const double deviation = std::sqrt(squares[band] / std::max(count - 1, 1.0));
    scales[band] = static_cast<float>(1 / std::max(deviation, kDeviationFloor));
  }
  for (size_t row = 0; row < features.size(); row += width) {
    for (int band = 0; band < width; ++band) features[row + band] = (features[row + band] - means[band]) * scales[band];
  }
}

}  // namespace

class Analyzer {
 public:
  std::vector<float> window;
  PowerSpectrum spectrum;
  std::optional<MelBank> mel_bank;
};

FeatureExtractor::FeatureExtractor(const FeatureOptions& options) : options_(options) {
  const int window = options.window_samples();
  if (window < 2 || options.stride_samples() < 1) {
    fail<UsageError>("--window-size {} and --window-stride {} are too short at {} Hz: they need 2 samples and 1",
                     options.window_size, options.window_stride, options.sample_rate);
  }
  if (options.stride_samples() > window) {
    fail<UsageError>("--window-stride {} exceeds --window-size {}, so the audio between frames would be lost",
                     options.window_stride, options.window_size);
  }
  // Mel bands get a transform padded to a power of two, whose finer bins the narrow low bands need.
  const bool mel = options.kind == FeatureKind::log_mel;
  const int fft_length = mel ? static_cast<int>(std::bit_ceil(static_cast<unsigned>(window))) : window;
  Analyzer tables{.window = make_window(options), .spectrum = PowerSpectrum(fft_length)};
  if (mel) tables.mel_bank.emplace(options.mel_bands, fft_length, options.sample_rate);
  analyzer_ = std::make_shared<const Analyzer>(std::move(tables));
}

int FeatureExtractor::width() const { return analyzer_->mel_bank ? options_.mel_bands : analyzer_->spectrum.bins(); }

int FeatureExtractor::frames(int64_t length) const {
  if (length == 0) return 0;
  // Half a window of padding at each end falls one sample short of an odd window.
  return static_cast<int>(1 + (length - options_.window_samples() % 2) / options_.stride_samples());
}

std::vector<float> FeatureExtractor::operator()(std::span<const float> samples) const {
  if (samples.empty()) return {};
  const std::vector<float>& window = analyzer_->window;
  const int window_length = static_cast<int>(window.size());
  const int64_t stride = options_.stride_samples();
  const int64_t count = frames(std::ssize(samples));
  const int columns = width();
  const std::vector<float> padded = pad(samples, options_.padding, window_length / 2, kLanes * stride);

  std::vector<float> features(count * columns);
  std::vector<Lanes> windowed(analyzer_->spectrum.length()), power(analyzer_->spectrum.bins()), values(columns);
  std::vector<PowerSpectrum::Complex> scratch;
  for (int64_t first = 0; first < count; first += kLanes) {
    const float* start = &padded[first * stride];
    for (int n = 0; n < window_length; ++n) {
      static_assert(kLanes == 4);
      windowed[n] = Lanes{start[n], start[n + stride], start[n + 2 * stride], start[n + 3 * stride]} * window[n];
    }
    analyzer_->spectrum(windowed, power, scratch);
    if (analyzer_->mel_bank) {
      (*analyzer_->mel_bank)(power, values);
      for (Lanes& value : values) value = log_lanes(value + kMelEnergyFloor);
    } else {
      for (int bin = 0; bin < columns; ++bin) values[bin] = log_lanes(1.0F + sqrt_lanes(power[bin]));
    }
    for (int lane = 0; lane < kLanes && first + lane < count; ++lane) {
      float* row = &features[(first + lane) * columns];
      for (int column = 0; column < columns; ++column) row[column] = values[column][lane];
    }
  }
  if (options_.normalize != Normalization::none)
    normalize(features, columns, options_.normalize == Normalization::band);
  return features;
}

}  // namespace ds::data
