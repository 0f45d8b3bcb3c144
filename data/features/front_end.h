// A value of --features. Each is defined in one file, and all other code asks it what it needs to know.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/options.h"
#include "data/features/analyzer.h"
#include "data/features/scaling.h"

namespace ds::data {

struct FeatureOptions;

// From --window-size and --window-stride, truncated as the toolkits truncate them.
FrameSizes sizes_from_seconds(const FeatureOptions& options);

struct FrontEnd {
  std::string_view name;
  std::string_view summary;  // for --help
  // Those that it takes of the options that not every front end does, with spaces between.
  std::string_view options;
  // The defaults of --window-size and --normalize.
  double window_size = 0.02;
  Normalization normalize = Normalization::utterance;
  bool gives_samples = false;  // and so has neither bands nor frames to mask

  // Adds the options that are its own, if it has any.
  void (*describe)(FeatureOptions&, OptionList&) = nullptr;
  FrameSizes (*frame_sizes)(const FeatureOptions&) = sizes_from_seconds;
  // Throws UsageError for settings that contradict one another. Null if it takes matrices, and no audio.
  Analyzer (*analyzer)(const FeatureOptions&) = nullptr;
  // What --normalize utterance and band divide by. The default is deepspeech.pytorch's.
  Deviation deviation = {.unbiased = true, .floor = 1e-5};
  // Replays the recording at most twice; how it is cut into blocks changes no bit.
  Scale (*scale)(const FeatureOptions&, int width, const Replay&) = scale_by_normalize;
  // The option whose value makes `scale` replay the recording, or "" if it does not.
  std::string_view (*replays_for)(const FeatureOptions&) = normalize_if_it_replays;

  bool takes(std::string_view option) const;
  bool takes_audio() const { return analyzer != nullptr; }
  // Those that replace the defaults of an architecture, which were meant for its own front end.
  Settings defaults() const;
};

extern const FrontEnd kSpectrogram, kLogMel, kKaldiFbank, kEendFeatures, kReadyFeatures, kNemoMel, kWaveform,
    kWhisperMel;

// In the order that --help has them.
std::span<const FrontEnd* const> all_front_ends();

// Marks the option as having an effect only with the front ends that take it. `instead` says what serves the others.
void only_if_taken(const FeatureOptions& options, Option& option, std::string_view instead = "");

// The sizes of the frames, which these two options set. Throws UsageError if they are too short, or leave gaps.
FrameSizes sound_frame_sizes(const FeatureOptions& options, const std::string& length_option = "window-size",
                             const std::string& stride_option = "window-stride");

}  // namespace ds::data
