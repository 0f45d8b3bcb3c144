#include "data/features/analyzer.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "common/profile.h"

namespace ds::data {
namespace {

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

double window_value(KaldiWindow shape, double phase) {
  switch (shape) {
    case KaldiWindow::povey: return std::pow(window_value(WindowShape::hann, phase), 0.85);
    case KaldiWindow::hanning: return window_value(WindowShape::hann, phase);
    case KaldiWindow::hamming: return window_value(WindowShape::hamming, phase);
    case KaldiWindow::rectangular: break;
  }
  return 1;
}

template <class Shape>
std::vector<float> make_window(Shape shape, int length, WindowSymmetry symmetry) {
  const double period = symmetry == WindowSymmetry::symmetric ? length - 1 : length;
  std::vector<float> window(length);
  for (int n = 0; n < length; ++n) window[n] = static_cast<float>(window_value(shape, n / period));
  return window;
}

std::vector<float> make_window(const FeatureOptions& options) {
  const int length = options.window_samples();
  switch (options.kind) {
    case FeatureKind::kaldi_fbank: return make_window(options.kaldi.window, length, WindowSymmetry::symmetric);
    case FeatureKind::eend: return make_window(WindowShape::hann, length, WindowSymmetry::periodic);
    case FeatureKind::nemo_mel: return make_window(WindowShape::hann, length, WindowSymmetry::symmetric);
    case FeatureKind::waveform: return {};
    default: return make_window(options.window, length, options.symmetry);
  }
}

// All but the spectrogram get a transform padded to a power of two, whose finer bins the narrow low bands need.
int fft_length_of(const FeatureOptions& options) {
  const auto window = static_cast<unsigned>(options.window_samples());
  return static_cast<int>(options.kind == FeatureKind::spectrogram ? window : std::bit_ceil(window));
}

MelBank kaldi_bank(const FeatureOptions& options) {
  const double nyquist = options.sample_rate / 2.0;
  const double low = options.kaldi.low_freq;
  const double high = options.kaldi.high_freq + (options.kaldi.high_freq > 0 ? 0 : nyquist);
  if (low >= high || high > nyquist) {
    fail<UsageError>("--low-freq {} and --high-freq {} give {} to {} Hz, but the bands must rise within 0 to {} Hz",
                     low, options.kaldi.high_freq, low, high, nyquist);
  }
  return MelBank::kaldi(options.mel_bands, fft_length_of(options), options.sample_rate, low, high);
}

// The transform's name fixes the rate that the bands are laid out for, whatever the audio's is.
std::optional<MelBank> eend_bank(const FeatureOptions& options) {
  const InputTransform transform = options.eend.transform;
  if (transform == InputTransform::magnitude || transform == InputTransform::log) return std::nullopt;
  MelBank bank = transform == InputTransform::logmel ? MelBank::slaney(40, fft_length_of(options), 16000)
                                                     : MelBank::slaney(23, fft_length_of(options), 8000);
  if (const int band = bank.empty_band())
    fail<UsageError>("--frame-size {} leaves mel band {} with no frequency bin", options.eend.frame_size, band);
  return bank;
}

MelBank chosen_bank(const FeatureOptions& options) {
  if (options.kind == FeatureKind::kaldi_fbank) return kaldi_bank(options);
  const auto make = options.kind == FeatureKind::nemo_mel ? MelBank::slaney : MelBank::htk;
  return make(options.mel_bands, fft_length_of(options), options.sample_rate);
}

std::optional<MelBank> make_bank(const FeatureOptions& options) {
  if (options.kind == FeatureKind::spectrogram || options.kind == FeatureKind::waveform) return std::nullopt;
  if (options.kind == FeatureKind::eend) return eend_bank(options);
  MelBank bank = chosen_bank(options);
  if (const int band = bank.empty_band()) {
    fail<UsageError>("--mel-bands {} leaves band {} with no frequency bin; lower it, or raise --window-size",
                     options.mel_bands, band);
  }
  return bank;
}

// NeMo filters the recording, where Kaldi filters each frame. The first sample stays: unless it starts the recording,
// it lies in an excerpt's margin.
std::vector<float> emphasised(std::span<const float> samples, float emphasis) {
  std::vector<float> result(samples.begin(), samples.end());
  for (size_t n = 1; n < samples.size(); ++n) result[n] -= emphasis * samples[n - 1];
  return result;
}

}  // namespace

Analyzer::Analyzer(const FeatureOptions& options)
    : plan_{.options = options,
            .framing = Framing(options),
            .has_energy = options.kind == FeatureKind::kaldi_fbank && options.kaldi.use_energy,
            .window = make_window(options),
            .fft = FftPlan(fft_length_of(options)),
            .mel_bank = make_bank(options)} {}

std::vector<float> Analyzer::operator()(const Excerpt& excerpt, IndexRange frames) const {
  const profile::Span span("compute features");
  if (plan_.options.kind == FeatureKind::waveform) {
    const auto samples = excerpt.samples.subspan(frames.begin - excerpt.first, frames.end - frames.begin);
    return {samples.begin(), samples.end()};
  }
  if (plan_.options.kind != FeatureKind::nemo_mel) return spectra(plan_, excerpt, frames);
  const std::vector<float> samples = emphasised(excerpt.samples, static_cast<float>(plan_.options.kaldi.preemphasis));
  return spectra(plan_, {.samples = samples, .first = excerpt.first, .total = excerpt.total}, frames);
}

}  // namespace ds::data
