// The samples themselves, as wav2vec 2.0 takes them.
#include "data/features/feature_options.h"

namespace ds::data {
namespace {

FrameSizes single_samples(const FeatureOptions& /*options*/) { return {.length = 1, .stride = 1}; }

Analyzer waveform_analyzer(const FeatureOptions& options) {
  if (options.normalize != Normalization::utterance && options.normalize != Normalization::none) {
    fail<UsageError>("--features waveform has no bands, so it takes --normalize utterance or none, not {}",
                     settings_of(options).at("normalize"));
  }
  return {Framing(single_samples(options), {.reach = 1}), /*width=*/1, [](const Excerpt& excerpt, IndexRange frames) {
            const auto samples = excerpt.samples.subspan(frames.begin - excerpt.first, frames.end - frames.begin);
            return std::vector<float>(samples.begin(), samples.end());
          }};
}

}  // namespace

constinit const FrontEnd kWaveform = {.name = "waveform",
                                      .summary = "the samples themselves",
                                      .options = "sample-rate normalize",
                                      .gives_samples = true,
                                      .frame_sizes = single_samples,
                                      .analyzer = waveform_analyzer,
                                      .deviation = {.added_to_variance = 1e-7}};

}  // namespace ds::data
