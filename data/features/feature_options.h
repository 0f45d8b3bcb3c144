#pragma once

#include "common/options.h"
#include "data/features/cmvn.h"

namespace ds::data {

enum class FeatureKind { spectrogram, log_mel, kaldi_fbank, eend, ready, nemo_mel, waveform };
enum class WindowShape { hamming, hann, blackman, bartlett };
enum class WindowSymmetry { symmetric, periodic };
enum class EdgePadding { reflect, zero };
enum class Normalization { utterance, band, none, global, causal };
enum class KaldiWindow { povey, hanning, hamming, rectangular };
enum class InputTransform { magnitude, log, logmel, logmel23, logmel23_mn, logmel23_mvn, logmel23_swn };

// The default of --window-size, in seconds.
constexpr double usual_window_size(FeatureKind kind) {
  return kind == FeatureKind::kaldi_fbank || kind == FeatureKind::nemo_mel ? 0.025 : 0.02;
}

// The names and defaults of Kaldi's compute-fbank-feats.
struct KaldiOptions {
  KaldiWindow window = KaldiWindow::povey;
  bool snip_edges = true;
  bool remove_dc_offset = true;
  double preemphasis = 0.97;  // NeMo's features take it too
  double low_freq = 20;
  double high_freq = 0;  // unless positive, it is added to half the sample rate
  bool use_energy = false;
  bool pitch = false;  // three more columns, as make_fbank_pitch.sh pastes them
};

// EEND_PyTorch's names, and the values of its recipes, which are at 8 kHz.
struct EendFeatureOptions {
  int frame_size = 200;  // in samples
  int frame_shift = 80;
  InputTransform transform = InputTransform::logmel23_mn;
};

// The defaults are those of deepspeech.pytorch up to v2.0.
struct FeatureOptions {
  FeatureKind kind = FeatureKind::spectrogram;
  int sample_rate = 16000;
  double window_size = usual_window_size(kind);
  double window_stride = 0.01;
  WindowShape window = WindowShape::hamming;
  WindowSymmetry symmetry = WindowSymmetry::symmetric;
  EdgePadding padding = EdgePadding::reflect;
  int mel_bands = 80;
  // EEND's features follow their transform instead.
  Normalization normalize = kind == FeatureKind::nemo_mel ? Normalization::band : Normalization::utterance;
  double causal_seconds = 2;  // the time constant of Normalization::causal
  bool norm_vars = true;
  bool deltas = false;
  int context_size = 0;
  int subsampling = 1;
  int feature_width = 0;  // of ready features
  KaldiOptions kaldi;
  EendFeatureOptions eend;
  // What Normalization::global applies, and where Normalization::causal starts from. It is measured, so it is not among
  // the settings that describe() binds.
  Cmvn cmvn;

  void describe(OptionList& options);

  // Those of the chosen kind, truncated as its own toolkit truncates them.
  int window_samples() const {
    if (kind == FeatureKind::waveform) return 1;
    return kind == FeatureKind::eend ? eend.frame_size : static_cast<int>(sample_rate * window_size);
  }
  int stride_samples() const {
    if (kind == FeatureKind::waveform) return 1;
    return kind == FeatureKind::eend ? eend.frame_shift : static_cast<int>(sample_rate * window_stride);
  }
  bool uses_cmvn() const {
    return (normalize == Normalization::global || normalize == Normalization::causal) && kind != FeatureKind::eend;
  }
};

}  // namespace ds::data
