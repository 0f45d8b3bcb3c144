// EEND_PyTorch's front end, whose --input-transform also says how it is normalised.
#include <algorithm>
#include <numeric>

#include "data/features/feature_options.h"
#include "data/features/spectra.h"

namespace ds::data {
namespace {

constexpr float kEendLogFloor = 1e-10F;
constexpr double kEendDeviationFloor = 1e-10;

void describe_eend(FeatureOptions& options, OptionList& list) {
  EendFeatureOptions& self = options.eend;
  only_if_taken(options, list.add("frame-size", self.frame_size, "Length of a frame in samples").within(2, 65536),
                "; others take --window-size, in seconds");
  only_if_taken(options,
                list.add("frame-shift", self.frame_shift, "Samples from one frame to the next").within(1, 65536),
                "; others take --window-stride, in seconds");
  only_if_taken(options, list.add_choice(
                             "input-transform", self.transform,
                             {"magnitude", "log", "logmel", "logmel23", "logmel23_mn", "logmel23_mvn", "logmel23_swn"},
                             "What is made of the spectrum, and how it is normalised"));
}

FrameSizes eend_frame_sizes(const FeatureOptions& options) {
  return {.length = options.eend.frame_size, .stride = options.eend.frame_shift};
}

// The transform's name fixes the rate that the bands are laid out for, whatever the audio's is.
std::optional<MelBank> eend_bank(const FeatureOptions& options, int fft_length) {
  const InputTransform transform = options.eend.transform;
  if (transform == InputTransform::magnitude || transform == InputTransform::log) return std::nullopt;
  MelBank bank = transform == InputTransform::logmel ? MelBank::slaney(40, fft_length, 16000)
                                                     : MelBank::slaney(23, fft_length, 8000);
  if (const int band = bank.empty_band())
    fail<UsageError>("--frame-size {} leaves mel band {} with no frequency bin", options.eend.frame_size, band);
  return bank;
}

Compression eend_compression(InputTransform transform) {
  if (transform == InputTransform::magnitude) return {.takes_root = true};
  if (transform == InputTransform::log) return {.takes_root = true, .log_floor = kEendLogFloor};
  return {.log_floor = kEendLogFloor, .in_base_10 = true};
}

Analyzer eend_analyzer(const FeatureOptions& options) {
  const FrameSizes sizes = sound_frame_sizes(options, "frame-size", "frame-shift");
  const int fft_length = padded_fft_length(sizes);
  return spectral_analyzer({.framing = {sizes, {.offset = -(sizes.length + 1) / 2, .reach = 1, .edge = options.edge()}},
                            .window = make_window(WindowShape::hann, sizes.length, WindowSymmetry::periodic),
                            .fft = FftPlan(fft_length),
                            .mel_bank = eend_bank(options, fft_length),
                            .compression = eend_compression(options.eend.transform)});
}

// Two-means clustering. Where the levels are all alike, the result is below them all.
double loudness_threshold(const std::vector<double>& levels) {
  constexpr int kRounds = 10;
  if (levels.empty()) return 0;
  const auto [lowest, highest] = std::minmax_element(levels.begin(), levels.end());
  double threshold = (*lowest + *highest) / 2;
  for (int round = 0; round < kRounds; ++round) {
    double sums[2] = {}, counts[2] = {};
    for (const double level : levels) {
      const int side = level >= threshold ? 1 : 0;
      sums[side] += level;
      ++counts[side];
    }
    if (counts[0] == 0 || counts[1] == 0) return *lowest - 1;
    threshold = (sums[0] / counts[0] + sums[1] / counts[1]) / 2;
  }
  return threshold;
}

std::vector<float> means_of_loud_frames(const Replay& replay, int width) {
  const auto with_levels = [&](const auto& visit) {
    replay([&](std::span<const float> block) {
      for (size_t row = 0; row < block.size(); row += width) {
        const std::span<const float> frame = block.subspan(row, width);
        visit(frame, std::accumulate(frame.begin(), frame.end(), 0.0));
      }
    });
  };
  std::vector<double> levels;
  with_levels([&](std::span<const float> /*frame*/, double level) { levels.push_back(level); });
  const double threshold = loudness_threshold(levels);
  const Replay loud_frames = [&](const auto& visit) {
    with_levels([&](std::span<const float> frame, double level) {
      if (level > threshold) visit(frame);
    });
  };
  return means_of(loud_frames, width, /*pooled=*/false);
}

std::string_view transform_if_it_replays(const FeatureOptions& options) {
  using enum InputTransform;
  const InputTransform transform = options.eend.transform;
  return transform == logmel23_mn || transform == logmel23_mvn || transform == logmel23_swn ? "input-transform" : "";
}

Scale scale_by_transform(const FeatureOptions& options, int width, const Replay& replay) {
  const InputTransform transform = options.eend.transform;
  if (transform_if_it_replays(options).empty()) return scale_columns({});
  if (transform == InputTransform::logmel23_swn) return scale_columns(means_of_loud_frames(replay, width));
  const std::vector<float> means = means_of(replay, width, /*pooled=*/false);
  if (transform == InputTransform::logmel23_mn) return scale_columns(means);
  return scale_columns(means, inverse_deviations(replay, means, {.floor = kEendDeviationFloor}, /*pooled=*/false));
}

}  // namespace

constinit const FrontEnd kEendFeatures = {.name = "eend",
                                          .summary = "EEND_PyTorch's front end",
                                          .options = "sample-rate edge-padding frame-size frame-shift input-transform",
                                          .describe = describe_eend,
                                          .frame_sizes = eend_frame_sizes,
                                          .analyzer = eend_analyzer,
                                          .scale = scale_by_transform,
                                          .replays_for = transform_if_it_replays};

}  // namespace ds::data
