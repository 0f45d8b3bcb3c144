#pragma once

#include "common/options.h"
#include "data/features/cmvn.h"
#include "data/features/front_end.h"
#include "data/features/window.h"

namespace ds::data {

enum class EdgePadding { reflect, zero };
enum class KaldiWindow { povey, hanning, hamming, rectangular };
enum class InputTransform { magnitude, log, logmel, logmel23, logmel23_mn, logmel23_mvn, logmel23_swn };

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
  const FrontEnd* front_end = &kSpectrogram;
  int sample_rate = 16000;
  double window_size = front_end->window_size;
  double window_stride = 0.01;
  WindowShape window = WindowShape::hamming;
  WindowSymmetry symmetry = WindowSymmetry::symmetric;
  EdgePadding padding = EdgePadding::reflect;
  int mel_bands = 80;
  Normalization normalize = front_end->normalize;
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

  bool takes_audio() const { return front_end->takes_audio(); }
  int window_samples() const { return front_end->frame_sizes(*this).length; }
  int stride_samples() const { return front_end->frame_sizes(*this).stride; }
  // What --edge-padding asks for.
  Edge edge() const { return padding == EdgePadding::zero ? Edge::zero : Edge::mirror_on_sample; }
  bool uses_cmvn() const {
    return (normalize == Normalization::global || normalize == Normalization::causal) && front_end->takes("normalize");
  }
};

}  // namespace ds::data
