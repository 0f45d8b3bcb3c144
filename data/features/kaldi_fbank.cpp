// Kaldi's compute-fbank-feats.
#include <cmath>

#include "data/features/feature_options.h"
#include "data/features/spectra.h"

namespace ds::data {
namespace {

void describe_kaldi(FeatureOptions& options, OptionList& list) {
  KaldiOptions& self = options.kaldi;
  only_if_taken(options, list.add_choice("window-type", self.window, {"povey", "hanning", "hamming", "rectangular"},
                                         "Shape of the window"));
  only_if_taken(options, list.add("snip-edges", self.snip_edges,
                                  "Take only frames that lie inside the clip; otherwise mirror its ends"));
  only_if_taken(options, list.add("remove-dc-offset", self.remove_dc_offset, "Subtract each frame's mean"));
  only_if_taken(options, list.add("preemphasis-coefficient", self.preemphasis,
                                  "Share of each sample that is subtracted from the next")
                             .within(0, 1));
  only_if_taken(options, list.add("low-freq", self.low_freq, "Lower edge of the mel bands in Hz").at_least(0));
  only_if_taken(options, list.add("high-freq", self.high_freq,
                                  "Their upper edge; 0 or less is counted from half the sample rate"));
  only_if_taken(options, list.add("use-energy", self.use_energy, "Put each frame's log energy before its bands"));
  only_if_taken(options, list.add("pitch", self.pitch, "Put Kaldi's three pitch features after the bands"));
}

double kaldi_window_value(KaldiWindow shape, double phase) {
  switch (shape) {
    case KaldiWindow::povey: return std::pow(window_value(WindowShape::hann, phase), 0.85);
    case KaldiWindow::hanning: return window_value(WindowShape::hann, phase);
    case KaldiWindow::hamming: return window_value(WindowShape::hamming, phase);
    case KaldiWindow::rectangular: break;
  }
  return 1;
}

MelBank kaldi_bank(const FeatureOptions& options, int fft_length) {
  const double nyquist = options.sample_rate / 2.0;
  const double low = options.kaldi.low_freq;
  const double high = options.kaldi.high_freq + (options.kaldi.high_freq > 0 ? 0 : nyquist);
  if (low >= high || high > nyquist) {
    fail<UsageError>("--low-freq {} and --high-freq {} give {} to {} Hz, but the bands must rise within 0 to {} Hz",
                     low, options.kaldi.high_freq, low, high, nyquist);
  }
  return without_empty_bands(MelBank::kaldi(options.mel_bands, fft_length, options.sample_rate, low, high));
}

Analyzer kaldi_analyzer(const FeatureOptions& options) {
  const KaldiOptions& kaldi = options.kaldi;
  const FrameSizes sizes = sound_frame_sizes(options);
  const int fft_length = padded_fft_length(sizes);
  const FramePlacement placement{.offset = kaldi.snip_edges ? 0 : sizes.stride / 2 - sizes.length / 2,
                                 .reach = kaldi.snip_edges ? sizes.length : sizes.stride - sizes.stride / 2,
                                 .edge = Edge::mirror_between_samples};
  const auto shape = [&](double phase) { return kaldi_window_value(kaldi.window, phase); };
  return spectral_analyzer({.framing = {sizes, placement},
                            .conditioning = Conditioning{.removes_mean = kaldi.remove_dc_offset,
                                                         .emphasis = static_cast<float>(kaldi.preemphasis),
                                                         .keeps_energy = kaldi.use_energy},
                            .window = make_window(shape, sizes.length, WindowSymmetry::symmetric),
                            .fft = FftPlan(fft_length),
                            .mel_bank = kaldi_bank(options, fft_length),
                            .compression = {.log_floor = Conditioning::kEnergyFloor}});
}

}  // namespace

constinit const FrontEnd kKaldiFbank = {
    .name = "kaldi-fbank",
    .summary = "Kaldi's filterbank",
    .options =
        "sample-rate window-size window-stride mel-bands normalize window-type snip-edges remove-dc-offset "
        "preemphasis-coefficient low-freq high-freq use-energy pitch",
    .window_size = 0.025,
    .describe = describe_kaldi,
    .analyzer = kaldi_analyzer};

}  // namespace ds::data
