// Whisper's mel bands. Its network hears a clip followed by zeros, so the frames go on until one holds nothing else,
// and the network repeats that one.
#include <algorithm>

#include "data/features/feature_options.h"
#include "data/features/spectra.h"

namespace ds::data {
namespace {

Analyzer whisper_analyzer(const FeatureOptions& options) {
  const FrameSizes sizes = sound_frame_sizes(options);
  const FramePlacement placement{
      .offset = -sizes.length / 2, .reach = 1 - sizes.length / 2 - sizes.stride, .edge = Edge::mirror_then_zero};
  return spectral_analyzer({.framing = {sizes, placement},
                            .window = make_window(WindowShape::hann, sizes.length, WindowSymmetry::periodic),
                            .fft = FftPlan(sizes.length),
                            .mel_bank = MelBank::slaney(options.mel_bands, sizes.length, options.sample_rate),
                            .compression = {.log_floor = 1e-10F, .in_base_10 = true}});
}

// Keeps the top 80 dB, and brings them to about [-1, 1].
Scale scale_below_peak(const FeatureOptions& /*options*/, int /*width*/, const Replay& replay) {
  float peak = -std::numeric_limits<float>::infinity();
  replay([&](std::span<const float> frames) {
    for (const float value : frames) peak = std::max(peak, value);
  });
  return [peak](std::span<float> frames) {
    for (float& value : frames) value = (std::max(value, peak - 8) + 4) / 4;
  };
}

}  // namespace

constinit const FrontEnd kWhisperMel = {
    .name = "whisper-mel",
    .summary = "Whisper's mel bands",
    .options = "sample-rate window-size window-stride mel-bands",
    .window_size = 0.025,
    .analyzer = whisper_analyzer,
    .scale = scale_below_peak,
    .replays_for = [](const FeatureOptions& /*options*/) { return std::string_view("features"); }};

}  // namespace ds::data
