#pragma once

#include <vector>

#include "engine/model/network.h"
#include "engine/ops/rnn.h"

namespace ds {

// DeepSpeech2 as deepspeech.pytorch has it. With 161 bins and 29 labels the defaults give 41,187,968 parameters.
class DeepSpeech2 final : public Architecture {
 public:
  RnnCell cell = RnnCell::gru;
  int hidden_size = 800;
  int hidden_layers = 5;
  bool bidirectional = true;
  int lookahead_context = 20;
  double dropout = 0;
  // One value per convolution. Each pads by (kernel - 1) / 2.
  std::vector<int> conv_channels = {32, 32};
  std::vector<int> conv_freq_kernels = {41, 21}, conv_time_kernels = {11, 11};
  std::vector<int> conv_freq_strides = {2, 2}, conv_time_strides = {2, 1};

  std::string name() const override { return "deepspeech2"; }
  void describe(OptionList& list) override;
  Settings fine_tuning_defaults() const override;
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
