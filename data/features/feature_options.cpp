#include "data/features/feature_options.h"

#include <fmt/format.h>

#include <algorithm>

namespace ds::data {
namespace {

void describe_front_end(FeatureOptions& self, OptionList& list) {
  const std::span<const FrontEnd* const> all = all_front_ends();
  std::vector<std::string> names;
  std::string help;
  for (const FrontEnd* front_end : all) {
    help += fmt::format("{}{}", names.empty() ? "" : front_end == all.back() ? ", or " : ", ", front_end->summary);
    names.emplace_back(front_end->name);
  }
  list.add_index(
      "features",
      [&self, all] { return static_cast<size_t>(std::find(all.begin(), all.end(), self.front_end) - all.begin()); },
      [&self, all](size_t index) { self.front_end = all[index]; }, std::move(names), std::move(help));
}

void describe_frames(FeatureOptions& self, OptionList& list) {
  only_if_taken(
      self, list.add("sample-rate", self.sample_rate, "Rate in Hz that all audio is brought to").within(1000, 192000));
  only_if_taken(
      self, list.add("window-size", self.window_size, "Length of a frame in seconds; its default depends on --features")
                .within(0.002, 0.5));
  only_if_taken(self,
                list.add("window-stride", self.window_stride, "Seconds from one frame to the next").within(0.001, 0.5));
  only_if_taken(
      self, list.add_choice("window", self.window, {"hamming", "hann", "blackman", "bartlett"}, "Shape of the window"));
  only_if_taken(self,
                list.add_choice("window-symmetry", self.symmetry, {"symmetric", "periodic"},
                                "Whether the window's period is one sample shorter than the frame, or equal to it"));
  only_if_taken(self, list.add_choice("edge-padding", self.padding, {"reflect", "zero"},
                                      "What the first and last frames see beyond the clip"));
  only_if_taken(self, list.add("mel-bands", self.mel_bands, "Number of mel bands").within(1, 512));
  only_if_taken(
      self, list.add("feature-width", self.feature_width, "Columns in each matrix of ready features").within(0, 65536));
}

void describe_finish(FeatureOptions& self, OptionList& list) {
  only_if_taken(
      self,
      list.add_choice("normalize", self.normalize, {"utterance", "band", "none", "global", "causal"},
                      "Give zero mean and unit deviation to each utterance as a whole, to each of its bands, or to "
                      "each band over the training set; causal starts as global, and its means then follow the audio"));
  list.add("causal-seconds", self.causal_seconds, "Time constant with which the means follow the audio")
      .within(0.1, 3600)
      .only_with("--normalize causal", [&self] { return self.uses_cmvn() && self.normalize == Normalization::causal; });
  list.add("norm-vars", self.norm_vars, "Divide by the global deviation after subtracting the global mean")
      .only_with("--normalize global or causal", [&self] { return self.uses_cmvn(); });
  list.add("deltas", self.deltas, "Append the first and second differences over time");
  list.add("context-size", self.context_size, "Join each frame with this many neighbours on each side").within(0, 100);
  list.add("subsampling", self.subsampling, "Then keep one frame in this many").within(1, 100);
}

}  // namespace

void FeatureOptions::describe(OptionList& options) {
  options.group("Features");
  describe_front_end(*this, options);
  describe_frames(*this, options);
  describe_finish(*this, options);
  for (const FrontEnd* each : all_front_ends()) {
    if (each->describe == nullptr) continue;
    options.group(fmt::format("Features ({})", each->name));
    each->describe(*this, options);
  }
}

}  // namespace ds::data
