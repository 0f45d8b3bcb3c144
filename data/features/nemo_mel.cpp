// NeMo's mel bands, as transformers' Parakeet computes them.
#include "data/features/feature_options.h"
#include "data/features/spectra.h"

namespace ds::data {
namespace {

// NeMo filters the recording, where Kaldi filters each frame. The first sample stays: unless it starts the recording,
// it lies in an excerpt's margin.
std::vector<float> emphasised(std::span<const float> samples, float emphasis) {
  std::vector<float> result(samples.begin(), samples.end());
  for (size_t n = 1; n < samples.size(); ++n) result[n] -= emphasis * samples[n - 1];
  return result;
}

Analyzer nemo_analyzer(const FeatureOptions& options) {
  const FrameSizes sizes = sound_frame_sizes(options);
  const int fft_length = padded_fft_length(sizes);
  const SpectraPlan plan{
      .framing = {sizes, {.offset = -(sizes.length + 1) / 2, .reach = sizes.stride, .edge = Edge::zero}},
      .window = make_window(WindowShape::hann, sizes.length, WindowSymmetry::symmetric),
      .fft = FftPlan(fft_length),
      .mel_bank = without_empty_bands(MelBank::slaney(options.mel_bands, fft_length, options.sample_rate)),
      .compression = {.log_guard = 0x1p-24F}};
  const auto emphasis = static_cast<float>(options.kaldi.preemphasis);
  return {plan.framing, plan.width(), [plan, emphasis](const Excerpt& excerpt, IndexRange frames) {
            const std::vector<float> samples = emphasised(excerpt.samples, emphasis);
            return spectra(plan, {.samples = samples, .first = excerpt.first, .total = excerpt.total}, frames);
          }};
}

}  // namespace

constinit const FrontEnd kNemoMel = {
    .name = "nemo-mel",
    .summary = "NeMo's mel bands",
    .options = "sample-rate window-size window-stride mel-bands normalize preemphasis-coefficient",
    .window_size = 0.025,
    .normalize = Normalization::band,
    .analyzer = nemo_analyzer,
    .deviation = {.unbiased = true, .added = 1e-5}};

}  // namespace ds::data
