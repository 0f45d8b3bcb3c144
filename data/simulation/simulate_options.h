#pragma once

#include <string>
#include <vector>

#include "common/options.h"

namespace ds::data {

// A mixture is held whole in memory.
constexpr double kMostMixtureSeconds = 7200;

struct SimulateOptions {
  std::string speakers = "2";
  int64_t count = 1000;
  double pause = 2;
  double turn_taking = 0, max_overlap = 3;
  double min_turn = 1, max_turn = 5;
  double speed_min = 1, speed_max = 1;
  double gain_min = 0, gain_max = 0;

  std::string noise_dir;
  bool synthetic_noise = false;
  double noise_prob = 1;
  std::string noise_snrs = "5,10,15,20";
  std::string rir_dir;
  double rir_prob = 1;
  int64_t cache_mib = 1024;

  double seconds = 0;
  int min_utts = 10, max_utts = 20;

  // Their names start with `prefix`. Training sets the length itself, so it leaves out describe_length().
  void describe(OptionList& list, const std::string& prefix = "");
  void describe_length(OptionList& list);
  // Throws UsageError for a reversed range or a malformed list.
  void validate(const std::string& prefix = "") const;

  // `speakers` spelt out: "1-3,2" is 1, 2, 3, 2. Empty if it is malformed.
  std::vector<int> speaker_counts() const;
  int most_speakers() const;
  // The numbers of `noise_snrs`. Empty if it is malformed.
  std::vector<double> snrs() const;
  bool adds_noise() const { return synthetic_noise || !noise_dir.empty(); }
};

}  // namespace ds::data
