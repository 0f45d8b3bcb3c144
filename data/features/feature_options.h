#pragma once

#include "common/options.h"

namespace ds::data {

enum class FeatureKind { spectrogram, log_mel };
enum class WindowShape { hamming, hann, blackman, bartlett };
enum class WindowSymmetry { symmetric, periodic };
enum class EdgePadding { reflect, zero };
enum class Normalization { utterance, band, none };

// The defaults are those of deepspeech.pytorch up to v2.0.
struct FeatureOptions {
  FeatureKind kind = FeatureKind::spectrogram;
  int sample_rate = 16000;
  double window_size = 0.02;
  double window_stride = 0.01;
  WindowShape window = WindowShape::hamming;
  WindowSymmetry symmetry = WindowSymmetry::symmetric;
  EdgePadding padding = EdgePadding::reflect;
  int mel_bands = 80;
  Normalization normalize = Normalization::utterance;

  void describe(OptionList& options);

  // Truncated, as deepspeech.pytorch truncates them.
  int window_samples() const { return static_cast<int>(sample_rate * window_size); }
  int stride_samples() const { return static_cast<int>(sample_rate * window_stride); }
};

}  // namespace ds::data
