#pragma once

#include <memory>
#include <string>

#include "data/batching/batch.h"
#include "data/features/feature_extractor.h"
#include "data/text/labels.h"
#include "engine/nn/network.h"

namespace ds {

// A recogniser: its front end, network, weights and alphabet. Inference changes none of it.
class Model {
 public:
  // Declares the parameters. They have no memory until parameters().initialise() or load().
  Model(Architecture& architecture, const data::FeatureOptions& features, data::Labels labels);

  const std::string& architecture_name() const { return architecture_name_; }
  const Settings& architecture_settings() const { return architecture_settings_; }
  const data::FeatureExtractor& features() const { return features_; }
  const data::Labels& labels() const { return labels_; }
  const Network& network() const { return *network_; }
  const ParameterStore& parameters() const { return parameters_; }
  ParameterStore& parameters() { return parameters_; }

  // Uploads the batch's features and runs the network. `targets` may be null.
  NetworkOutput forward(Context& ctx, const data::Batch& batch, const Targets* targets) const;

 private:
  std::string architecture_name_;
  Settings architecture_settings_;
  data::FeatureExtractor features_;
  data::Labels labels_;
  ParameterStore parameters_;
  std::unique_ptr<Network> network_;
};

}  // namespace ds
