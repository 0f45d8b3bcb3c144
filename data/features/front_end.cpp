#include "data/features/front_end.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/strings.h"
#include "data/features/feature_options.h"

namespace ds::data {

std::span<const FrontEnd* const> all_front_ends() {
  static constexpr std::array kAll = {&kSpectrogram,   &kLogMel,  &kKaldiFbank, &kEendFeatures,
                                      &kReadyFeatures, &kNemoMel, &kWaveform,   &kWhisperMel};
  return kAll;
}

bool FrontEnd::takes(std::string_view option) const {
  const std::vector<std::string_view> names = split(options, ' ');
  return std::find(names.begin(), names.end(), option) != names.end();
}

Settings FrontEnd::defaults() const {
  const Settings all = settings_of(FeatureOptions{.front_end = this});
  Settings own = {{"window-size", all.at("window-size")}};
  if (normalize != FrontEnd().normalize) own["normalize"] = all.at("normalize");
  return own;
}

void only_if_taken(const FeatureOptions& options, Option& option, std::string_view instead) {
  std::vector<std::string_view> names;
  for (const FrontEnd* front_end : all_front_ends()) {
    if (front_end->takes(option.name())) names.push_back(front_end->name);
  }
  option.only_with(fmt::format("--features {}{}", fmt::join(names, " or "), instead),
                   [&options, name = option.name()] { return options.front_end->takes(name); });
}

FrameSizes sizes_from_seconds(const FeatureOptions& options) {
  return {.length = static_cast<int>(options.sample_rate * options.window_size),
          .stride = static_cast<int>(options.sample_rate * options.window_stride)};
}

FrameSizes sound_frame_sizes(const FeatureOptions& options, const std::string& length_option,
                             const std::string& stride_option) {
  const FrameSizes sizes = options.front_end->frame_sizes(options);
  const auto given = [&](const std::string& name) {
    return fmt::format("--{} {}", name, settings_of(options).at(name));
  };
  if (sizes.length < 2 || sizes.stride < 1) {
    fail<UsageError>("{} and {} are too short at {} Hz: they need 2 samples and 1", given(length_option),
                     given(stride_option), options.sample_rate);
  }
  if (sizes.stride > sizes.length)
    fail<UsageError>("{} exceeds {}, so the audio between frames would be lost", given(stride_option),
                     given(length_option));
  return sizes;
}

}  // namespace ds::data
