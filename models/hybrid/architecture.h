#pragma once

#include <string>
#include <vector>

#include "engine/model/network.h"

namespace ds {
namespace hybrid {

// ESPnet's --etype: an optional "vgg", an optional "b", "lstm" or "gru", and an optional "p".
class EncoderType {
 public:
  // The enumerator is an index into names().
  enum class Index {};
  static std::vector<std::string> names();

  Index index = Index{kBidirectional | kProjected};

  bool projected() const { return has(kProjected); }
  bool gru() const { return has(kGru); }
  bool bidirectional() const { return has(kBidirectional); }
  bool vgg() const { return has(kVgg); }
  bool subsamples() const { return projected() && !vgg(); }

 private:
  static constexpr int kProjected = 1, kGru = 2, kBidirectional = 4, kVgg = 8;

  bool has(int part) const { return (static_cast<int>(index) & part) != 0; }
};

enum class AttentionType { dot, add, location };
enum class Smoothing { none, unigram };

}  // namespace hybrid

// ESPnet's hybrid CTC/attention model with recurrent layers, under its option names and with its defaults.
class Hybrid final : public Architecture {
 public:
  hybrid::EncoderType etype;
  std::vector<int> vgg_channels = {64, 128};
  int elayers = 4, eunits = 300, eprojs = 320;
  std::string subsample = "1";
  bool last_tanh = false;
  double dropout_rate = 0;

  hybrid::AttentionType atype = hybrid::AttentionType::dot;
  int adim = 320, aconv_chans = 10, aconv_filts = 100;
  int dlayers = 1, dunits = 320;
  bool context_residual = false;
  double dropout_rate_decoder = 0, sampling_probability = 0;

  double mtlalpha = 0.5;
  hybrid::Smoothing lsm_type = hybrid::Smoothing::none;
  double lsm_weight = 0;

  std::string name() const override { return "hybrid"; }
  LabelScheme label_scheme() const override { return LabelScheme::blank_unknown_end; }
  std::vector<bool> optional_heads() const override { return {mtlalpha > 0, mtlalpha < 1}; }
  bool reports_accuracy() const override { return mtlalpha < 1; }
  void describe(OptionList& list) override;
  Settings defaults() const override;
  Settings fine_tuning_defaults() const override;
  int32_t noam_width(int32_t /*feature_width*/) const override { return adim; }
  std::unique_ptr<Network> build(const Scope& scope, const NetworkEnds& ends) const override;
};

}  // namespace ds
