#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data/batching/batch.h"
#include "data/features/feature_extractor.h"
#include "data/text/labels.h"
#include "engine/nn/network.h"

namespace ds {

// A recogniser or a diarizer: its front end, network, weights and settings. Inference changes none of it.
class Model {
 public:
  // Declares the parameters. They have no memory until parameters().initialise() or load(). Only a recogniser has
  // labels.
  Model(Architecture& architecture, const data::FeatureOptions& features, std::optional<data::Labels> labels,
        Settings decoding = {});

  Job job() const { return job_; }
  const std::string& architecture_name() const { return architecture_name_; }
  const Settings& architecture_settings() const { return architecture_settings_; }
  const data::FeatureExtractor& features() const { return features_; }
  // A diarizer has none, nor has a pretrained encoder.
  bool has_labels() const { return labels_.has_value(); }
  // Throws if it has none.
  const data::Labels& labels() const;
  // How its output is to be decoded, unless the caller says otherwise: see overlay().
  const Settings& decoding() const { return decoding_; }
  void set_decoding(Settings decoding) { decoding_ = std::move(decoding); }
  // The longest utterance that it was trained on, or 0 if that is not known.
  double longest_clip_seconds() const { return longest_clip_seconds_; }
  void set_longest_clip_seconds(double seconds) { longest_clip_seconds_ = seconds; }
  // From one output frame to the next.
  double frame_seconds() const;
  const Network& network() const { return *network_; }
  const ParameterStore& parameters() const { return parameters_; }
  ParameterStore& parameters() { return parameters_; }

  // Uploads the batch's features, unless they are `prefetched`, and runs the network. `targets` may be null.
  NetworkOutput forward(Context& ctx, const data::Batch& batch, const Targets* targets,
                        const kernels::Prefetched* prefetched = nullptr) const;

 private:
  Job job_;
  std::string architecture_name_;
  Settings architecture_settings_;
  data::FeatureExtractor features_;
  std::optional<data::Labels> labels_;
  Settings decoding_;
  double longest_clip_seconds_ = 0;
  ParameterStore parameters_;
  std::unique_ptr<Network> network_;
};

Targets targets_of(const data::Batch& batch);

}  // namespace ds
