#include "data/features/feature_options.h"

#include <fmt/format.h>

#include <algorithm>

namespace ds::data {
namespace {

using Kind = FeatureKind;

std::vector<std::string> kind_names() {
  return {"spectrogram", "log-mel", "kaldi-fbank", "eend", "ready", "nemo-mel", "waveform"};
}

// Marks options as having an effect only while `kind` is one of `kinds`.
class OnlyFor {
 public:
  OnlyFor(const FeatureKind& kind, std::vector<FeatureKind> kinds) : kind_(kind), kinds_(std::move(kinds)) {}

  // `instead` says what serves the other kinds.
  void operator()(Option& option, std::string_view instead = "") const {
    std::vector<std::string> names;
    names.reserve(kinds_.size());
    for (const FeatureKind kind : kinds_) names.push_back(kind_names()[static_cast<size_t>(kind)]);
    option.only_with(
        fmt::format("--features {}{}", fmt::join(names, " or "), instead),
        [&kind = kind_, kinds = kinds_] { return std::find(kinds.begin(), kinds.end(), kind) != kinds.end(); });
  }

 private:
  const FeatureKind& kind_;
  std::vector<FeatureKind> kinds_;
};

void describe_frames(FeatureOptions& self, OptionList& list) {
  const OnlyFor plain(self.kind, {Kind::spectrogram, Kind::log_mel});
  const OnlyFor timed(self.kind, {Kind::spectrogram, Kind::log_mel, Kind::kaldi_fbank, Kind::nemo_mel});
  const OnlyFor strided(self.kind, {Kind::spectrogram, Kind::log_mel, Kind::kaldi_fbank, Kind::ready, Kind::nemo_mel});
  const OnlyFor computed(
      self.kind, {Kind::spectrogram, Kind::log_mel, Kind::kaldi_fbank, Kind::eend, Kind::nemo_mel, Kind::waveform});
  const OnlyFor padded(self.kind, {Kind::spectrogram, Kind::log_mel, Kind::eend});
  const OnlyFor mel(self.kind, {Kind::log_mel, Kind::kaldi_fbank, Kind::nemo_mel});
  const OnlyFor ready(self.kind, {Kind::ready});
  computed(list.add("sample-rate", self.sample_rate, "Rate in Hz that all audio is brought to").within(1000, 192000));
  timed(list.add("window-size", self.window_size,
                 "Length of a frame in seconds; by default 0.025 for kaldi-fbank and nemo-mel")
            .within(0.002, 0.5));
  strided(list.add("window-stride", self.window_stride, "Seconds from one frame to the next").within(0.001, 0.5));
  plain(list.add_choice("window", self.window, {"hamming", "hann", "blackman", "bartlett"}, "Shape of the window"));
  plain(list.add_choice("window-symmetry", self.symmetry, {"symmetric", "periodic"},
                        "Whether the window's period is one sample shorter than the frame, or equal to it"));
  padded(list.add_choice("edge-padding", self.padding, {"reflect", "zero"},
                         "What the first and last frames see beyond the clip"));
  mel(list.add("mel-bands", self.mel_bands, "Number of mel bands").within(1, 512));
  ready(list.add("feature-width", self.feature_width, "Columns in each matrix of ready features").within(0, 65536));
}

void describe_finish(FeatureOptions& self, OptionList& list) {
  const OnlyFor all_but_eend(
      self.kind, {Kind::spectrogram, Kind::log_mel, Kind::kaldi_fbank, Kind::ready, Kind::nemo_mel, Kind::waveform});
  all_but_eend(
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

void describe_kaldi(KaldiOptions& self, OptionList& list, const FeatureKind& kind) {
  const OnlyFor only(kind, {Kind::kaldi_fbank});
  const OnlyFor emphasised(kind, {Kind::kaldi_fbank, Kind::nemo_mel});
  only(list.add_choice("window-type", self.window, {"povey", "hanning", "hamming", "rectangular"},
                       "Shape of the window"));
  only(list.add("snip-edges", self.snip_edges, "Take only frames that lie inside the clip; otherwise mirror its ends"));
  only(list.add("remove-dc-offset", self.remove_dc_offset, "Subtract each frame's mean"));
  emphasised(
      list.add("preemphasis-coefficient", self.preemphasis, "Share of each sample that is subtracted from the next")
          .within(0, 1));
  only(list.add("low-freq", self.low_freq, "Lower edge of the mel bands in Hz").at_least(0));
  only(list.add("high-freq", self.high_freq, "Their upper edge; 0 or less is counted from half the sample rate"));
  only(list.add("use-energy", self.use_energy, "Put each frame's log energy before its bands"));
  only(list.add("pitch", self.pitch, "Put Kaldi's three pitch features after the bands"));
}

void describe_eend(EendFeatureOptions& self, OptionList& list, const OnlyFor& only) {
  only(list.add("frame-size", self.frame_size, "Length of a frame in samples").within(2, 65536),
       "; others take --window-size, in seconds");
  only(list.add("frame-shift", self.frame_shift, "Samples from one frame to the next").within(1, 65536),
       "; others take --window-stride, in seconds");
  only(list.add_choice("input-transform", self.transform,
                       {"magnitude", "log", "logmel", "logmel23", "logmel23_mn", "logmel23_mvn", "logmel23_swn"},
                       "What is made of the spectrum, and how it is normalised"));
}

}  // namespace

void FeatureOptions::describe(OptionList& options) {
  options.group("Features");
  options.add_choice("features", kind, kind_names(),
                     "ln(1 + magnitude) per bin, log energy per mel band, Kaldi's filterbank, EEND_PyTorch's front "
                     "end, matrices that are read from files, NeMo's mel bands, or the samples themselves");
  describe_frames(*this, options);
  describe_finish(*this, options);
  options.group("Features (kaldi-fbank)");
  describe_kaldi(kaldi, options, kind);
  options.group("Features (eend)");
  describe_eend(eend, options, OnlyFor(kind, {Kind::eend}));
}

}  // namespace ds::data
