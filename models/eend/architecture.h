#pragma once

#include "engine/model/network.h"

namespace ds {

enum class EendEncoder { transformer, blstm };

// End-to-end neural diarization. The defaults are EEND_PyTorch's model, which has 2,719,746 parameters on 345 inputs.
class Eend final : public Architecture {
 public:
  EendEncoder encoder = EendEncoder::transformer;
  int speakers = 2;
  int hidden_size = 256;
  int label_delay = 0;

  int heads = 4, layers = 2, feed_forward_size = 2048;
  double dropout = 0.1;

  int lstm_layers = 3;
  double lstm_dropout = 0.1;

  bool use_attractor = false;
  bool shuffle = true;
  double attractor_loss_ratio = 1;

  std::string name() const override { return "eend"; }
  Job job() const override { return Job::diarization; }
  bool takes_labels() const override { return false; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  Settings decoding(const Settings& stored, const Settings& given) const override;
  std::string why_no_labels() const override;
  int32_t noam_width(int32_t /*feature_width*/) const override { return hidden_size; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
