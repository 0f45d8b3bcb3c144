#pragma once

#include "engine/model/network.h"
#include "models/conformer/options.h"

namespace ds {

// Conformer and FastConformer with a CTC head.
class Conformer final : public Architecture {
 public:
  conformer::Options encoder;

  std::string name() const override { return "conformer"; }
  void describe(OptionList& list) override { encoder.describe(list); }
  Settings defaults() const override { return conformer::training_defaults(encoder); }
  Settings fine_tuning_defaults() const override { return conformer::fine_tuning_defaults(); }
  int32_t noam_width(int32_t /*feature_width*/) const override { return encoder.hidden_size; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
