#pragma once

#include <string>

#include "common/options.h"

namespace ds::data {

enum class SpeedMethod {
  tempo,     // overlap-add on the samples; keeps the pitch
  resample,  // moves pitch and formants with the speed
  stretch,   // interpolates between feature frames; the cheapest
};

// Everything is off by default. The ranges are those of deepspeech.pytorch.
struct AugmentOptions {
  bool augment = false;  // both speed_perturb and gain_perturb

  bool speed_perturb = false;
  double speed_min = 0.85;
  double speed_max = 1.15;
  SpeedMethod speed_method = SpeedMethod::tempo;

  bool gain_perturb = false;
  double gain_min = -6;
  double gain_max = 8;

  std::string noise_dir;
  double noise_prob = 0.4;
  double noise_min = 0;
  double noise_max = 0.5;

  bool spec_augment = false;
  int freq_masks = 1;
  int freq_mask_width = 27;
  int time_masks = 1;
  int time_mask_width = 70;
  double time_mask_share = 1;

  void describe(OptionList& options);

  bool changes_speed() const { return augment || speed_perturb; }
  bool changes_gain() const { return augment || gain_perturb; }
};

}  // namespace ds::data
