#pragma once

#include <vector>

#include "engine/model/network.h"
#include "models/conformer/options.h"

namespace ds {

// A Conformer with a prediction network and a joint. Sizes have the names of transformers' ParakeetTDTConfig.
class Transducer final : public Architecture {
 public:
  enum class Type { tdt, rnnt };
  enum class Reduction { mean_batch, mean, mean_volume, sum };

  conformer::Options encoder;
  Type type = Type::tdt;
  std::vector<int> durations = {0, 1, 2, 3, 4};
  int decoder_hidden_size = 320, num_decoder_layers = 1, joint_hidden_size = 0;
  int max_symbols_per_step = 10;
  double decoder_dropout = 0.2;
  double sigma = 0.02, omega = 0, fastemit_lambda = 0;
  Reduction reduction = Reduction::mean_batch;
  double ctc_loss_weight = 0;

  int joint_width() const { return joint_hidden_size > 0 ? joint_hidden_size : decoder_hidden_size; }

  std::string name() const override { return "transducer"; }
  std::vector<bool> optional_heads() const override { return {ctc_loss_weight > 0}; }
  bool writes_prose() const override { return true; }
  void describe(OptionList& list) override;
  // Those that are not the encoder's.
  void describe_head(OptionList& list);
  Settings defaults() const override { return conformer::training_defaults(encoder); }
  Settings fine_tuning_defaults() const override { return conformer::fine_tuning_defaults(); }
  int32_t noam_width(int32_t /*feature_width*/) const override { return encoder.hidden_size; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
