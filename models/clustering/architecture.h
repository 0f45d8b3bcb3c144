#pragma once

#include "engine/model/network.h"

namespace ds {

// The defaults are pyannote's segmentation-3.0.
struct SegmenterOptions {
  int filters = 80, taps = 251, stride = 10;
  int channels = 60, kernel = 5;
  std::vector<int> pools = {3, 3, 3};  // one after the filters, and one after each convolution
  int hidden_size = 128, layers = 4;
  int linear_size = 128;
};

// The defaults are 3D-Speaker's CAM++.
struct EmbedderOptions {
  int channels = 32;
  int width = 128, growth = 32;
  std::vector<int> blocks = {12, 24, 16};  // the layers of each
  int outputs = 192;
};

// A segmenter, an embedder and clustering.
class Clustering final : public Architecture {
 public:
  SegmenterOptions segmenter;
  EmbedderOptions embedder;

  std::string name() const override { return "clustering"; }
  Job job() const override { return Job::diarization; }
  bool takes_labels() const override { return false; }
  bool has_embedder() const override { return true; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  Settings decoding(const Settings& stored, const Settings& given) const override;
  std::string why_no_labels() const override;
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
