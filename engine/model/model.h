#pragma once

#include <memory>
#include <optional>
#include <string>

#include "data/batching/batch.h"
#include "data/features/feature_extractor.h"
#include "data/text/labels.h"
#include "engine/io/adapters.h"
#include "engine/model/network.h"

namespace ds {

// A recogniser or a diarizer: its front end, network, weights and settings. Inference changes none of it.
class Model {
 public:
  // Declares the parameters. They have no memory until parameters().initialise() or load(). Only a recogniser has
  // labels.
  Model(Architecture& architecture, const data::FeatureOptions& features, std::optional<data::Labels> labels,
        Settings decoding = {}, AdapterOptions adapters = {});

  Job job() const { return job_; }
  bool writes_prose() const { return writes_prose_; }
  const std::string& architecture_name() const { return architecture_name_; }
  const Settings& architecture_settings() const { return architecture_settings_; }
  // Only a model that is being trained has any. Loading merges them into their layers.
  const AdapterOptions& adapters() const { return adapters_; }
  const data::FeatureExtractor& features() const { return features_; }
  // A diarizer has none, nor has a pretrained encoder.
  bool has_labels() const { return labels_.has_value(); }
  // Throws if it has none.
  const data::Labels& labels() const;
  // How its output is to be decoded, unless the caller says otherwise: see overlay().
  const Settings& decoding() const { return decoding_; }
  void set_decoding(Settings decoding) { decoding_ = std::move(decoding); }
  // The ARPA file that was found in its folder, or "". A model file never has one.
  const std::string& bundled_lm_path() const { return bundled_lm_path_; }
  void set_bundled_lm_path(std::string path) { bundled_lm_path_ = std::move(path); }
  // The text options that its user chose for scoring it: see scoring_rules().
  const Settings& scoring() const { return scoring_; }
  void set_scoring(Settings scoring) { scoring_ = std::move(scoring); }
  // The longest utterance that it or a model before it was trained on, or 0 if that is not known.
  double longest_clip_seconds() const { return longest_clip_seconds_; }
  void set_longest_clip_seconds(double seconds) { longest_clip_seconds_ = seconds; }
  // The most audio that it should hear at once, and the longest_clip_seconds() that would give as much.
  double piece_seconds() const;
  double familiar_clip_seconds() const;
  // What its network pads each piece to, or 0.
  double window_seconds() const { return network_->window_frames() * features_.frame_seconds(); }
  // From one output frame to the next.
  double frame_seconds() const;
  const Network& network() const { return *network_; }
  const ParameterStore& parameters() const { return parameters_; }
  ParameterStore& parameters() { return parameters_; }
  Precision precision() const { return parameters_.precision(); }

  // For one pass at its precision. Throws if a file whose weights it maps has been written to.
  Context context(Stream& stream, Mode mode, std::vector<RandomKey> sequence_keys = {}) const;
  // Uploads the batch's features, unless they are `prefetched`, and runs the network. `targets` may be null.
  NetworkOutput forward(Context& ctx, const data::Batch& batch, const Targets* targets,
                        const kernels::Prefetched* prefetched = nullptr) const;

 private:
  Job job_;
  bool writes_prose_;
  std::string architecture_name_, why_no_labels_;
  Settings architecture_settings_;
  data::FeatureExtractor features_;
  std::optional<data::Labels> labels_;
  Settings decoding_, scoring_;
  AdapterOptions adapters_;
  std::string bundled_lm_path_;
  double longest_clip_seconds_ = 0;
  ParameterStore parameters_;
  std::unique_ptr<Network> network_;
};

// The form in which a recogniser's texts and their references are compared: the one that it writes, then its
// scoring(), and then the text options among those `given`.
data::TextRules scoring_rules(const Model& model, const Settings& given = {});
// Those of the `given` options that its scoring() needs for scoring_rules() to be the same without them.
Settings scoring_options(const Model& model, const Settings& given);

Targets targets_of(const data::Batch& batch);

}  // namespace ds
