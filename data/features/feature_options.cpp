#include "data/features/feature_options.h"

namespace ds::data {

void FeatureOptions::describe(OptionList& options) {
  options.group("Features");
  options.add_choice("features", kind, {"spectrogram", "log-mel"},
                     "ln(1 + magnitude) per bin, or log energy per mel band");
  options.add("sample-rate", sample_rate, "Rate in Hz that all audio is brought to").within(1000, 192000);
  options.add("window-size", window_size, "Length of a frame in seconds").within(0.002, 0.5);
  options.add("window-stride", window_stride, "Seconds from one frame to the next").within(0.001, 0.5);
  options.add_choice("window", window, {"hamming", "hann", "blackman", "bartlett"}, "Shape of the window");
  options.add_choice("window-symmetry", symmetry, {"symmetric", "periodic"},
                     "Whether the window's period is one sample shorter than the frame, or equal to it");
  options.add_choice("edge-padding", padding, {"reflect", "zero"},
                     "What the first and last frames see beyond the clip");
  options.add("mel-bands", mel_bands, "Number of mel bands").within(1, 512).only_with("--features log-mel", [this] {
    return kind == FeatureKind::log_mel;
  });
  options.add_choice("normalize", normalize, {"utterance", "band", "none"},
                     "Give zero mean and unit deviation to each utterance as a whole, or to each of its bands");
}

}  // namespace ds::data
