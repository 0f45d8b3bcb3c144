// deepspeech.pytorch's spectrogram, and mel bands over the same frames.
#include "data/features/feature_options.h"
#include "data/features/spectra.h"

namespace ds::data {
namespace {

// About the energy that rounding to 16 bits leaves in one bin.
constexpr float kMelEnergyFloor = 1e-8F;

// Half a window of padding at each end falls one sample short of an odd window.
Framing centred_frames(FrameSizes sizes, Edge edge) {
  return {sizes, {.offset = -sizes.length / 2, .reach = sizes.length % 2, .edge = edge}};
}

Analyzer spectrogram_analyzer(const FeatureOptions& options) {
  const FrameSizes sizes = sound_frame_sizes(options);
  return spectral_analyzer({.framing = centred_frames(sizes, options.edge()),
                            .window = make_window(options.window, sizes.length, options.symmetry),
                            .fft = FftPlan(sizes.length),
                            .compression = {.takes_root = true, .log_guard = 1}});
}

Analyzer log_mel_analyzer(const FeatureOptions& options) {
  const FrameSizes sizes = sound_frame_sizes(options);
  const int fft_length = padded_fft_length(sizes);
  return spectral_analyzer(
      {.framing = centred_frames(sizes, options.edge()),
       .window = make_window(options.window, sizes.length, options.symmetry),
       .fft = FftPlan(fft_length),
       .mel_bank = without_empty_bands(MelBank::htk(options.mel_bands, fft_length, options.sample_rate)),
       .compression = {.log_guard = kMelEnergyFloor}});
}

}  // namespace

constinit const FrontEnd kSpectrogram = {
    .name = "spectrogram",
    .summary = "ln(1 + magnitude) per bin",
    .options = "sample-rate window-size window-stride window window-symmetry edge-padding normalize",
    .analyzer = spectrogram_analyzer};

constinit const FrontEnd kLogMel = {
    .name = "log-mel",
    .summary = "log energy per mel band",
    .options = "sample-rate window-size window-stride window window-symmetry edge-padding mel-bands normalize",
    .analyzer = log_mel_analyzer};

}  // namespace ds::data
