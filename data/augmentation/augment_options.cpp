#include "data/augmentation/augment_options.h"

namespace ds::data {

void AugmentOptions::describe(OptionList& options) {
  options.group("Augmentation");
  options.add("augment", augment, "Both --speed-perturb and --gain-perturb");

  const auto with_speed = [this](Option& option) {
    option.only_with("--speed-perturb or --augment", [this] { return changes_speed(); });
  };
  options.add("speed-perturb", speed_perturb, "Play each clip at a random speed");
  with_speed(options.add("speed-min", speed_min, "Slowest speed").within(0.5, 2));
  with_speed(options.add("speed-max", speed_max, "Fastest speed").within(0.5, 2));
  with_speed(options.add_choice("speed-method", speed_method, {"tempo", "resample", "stretch"},
                                "Keep the pitch, move it with the speed, or interpolate the feature frames"));

  const auto with_gain = [this](Option& option) {
    option.only_with("--gain-perturb or --augment", [this] { return changes_gain(); });
  };
  options.add("gain-perturb", gain_perturb, "Give each clip a random gain");
  with_gain(options.add("gain-min", gain_min, "Lowest gain in dB").within(-60, 60));
  with_gain(options.add("gain-max", gain_max, "Highest gain in dB").within(-60, 60));

  const auto with_noise = [this](Option& option) {
    option.only_with("--noise-dir", [this] { return !noise_dir.empty(); });
  };
  options.add("noise-dir", noise_dir, "Folder of noise recordings to mix in");
  with_noise(options.add("noise-prob", noise_prob, "Share of clips that get noise").within(0, 1));
  with_noise(options.add("noise-min", noise_min, "Lowest RMS of the noise, relative to the clip's").within(0, 10));
  with_noise(options.add("noise-max", noise_max, "Highest RMS of the noise, relative to the clip's").within(0, 10));

  const auto with_masks = [this](Option& option) {
    option.only_with("--spec-augment", [this] { return spec_augment; });
  };
  options.add("spec-augment", spec_augment, "Set random bands and spans of the features to zero");
  with_masks(options.add("freq-masks", freq_masks, "Frequency masks in each clip").within(0, 100));
  with_masks(options.add("freq-mask-width", freq_mask_width, "A frequency mask has fewer bands than this").at_least(1));
  with_masks(options.add("time-masks", time_masks, "Time masks in each clip").within(0, 100));
  with_masks(options.add("time-mask-width", time_mask_width, "A time mask has fewer frames than this").at_least(1));
  with_masks(options.add("time-mask-share", time_mask_share, "A time mask covers less than this share of its clip")
                 .within(0, 1));
}

}  // namespace ds::data
