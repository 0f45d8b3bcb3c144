#include "models/hybrid/architecture.h"

#include <algorithm>
#include <cmath>

#include "models/hybrid/network.h"

namespace ds {

using hybrid::AttentionType;
using hybrid::EncoderType;
using hybrid::Smoothing;

namespace {

Init espnet_init(const std::string& name, const Shape& shape, const Init& /*proposed*/) {
  Init init;
  if (shape.size() > 1) {
    const int64_t fan_in = name.ends_with("dec.embed.weight") ? 1 : element_count(shape) / shape[0];
    init.normal = true;
    init.spread = static_cast<float>(1 / std::sqrt(static_cast<double>(fan_in)));
  } else if (name.ends_with(".bias_ih")) {
    // A decoder cell starts with its forget gate open.
    init.adjust = [hidden = shape[0] / 4](std::vector<float>& bias) {
      std::fill_n(bias.begin() + hidden, hidden, 1.0F);
    };
  }
  return init;
}

}  // namespace

std::vector<std::string> EncoderType::names() {
  std::vector<std::string> all;
  for (int i = 0; i < 2 * kVgg; ++i) {
    EncoderType type;
    type.index = Index{i};
    all.push_back(std::string(type.vgg() ? "vgg" : "") + (type.bidirectional() ? "b" : "") +
                  (type.gru() ? "gru" : "lstm") + (type.projected() ? "p" : ""));
  }
  return all;
}

void Hybrid::describe(OptionList& list) {
  list.add_choice("etype", etype.index, EncoderType::names(),
                  "Encoder: vgg puts convolutions first, b adds a backward direction, p projects after each layer");
  list.add("vgg-channels", vgg_channels, "Channels of the two pairs of convolutions")
      .within(1, 4096)
      .only_with("an --etype that starts with vgg", [this] { return etype.vgg(); });
  list.add("elayers", elayers, "Recurrent layers of the encoder").within(1, 100);
  list.add("eunits", eunits, "Width of each of their directions").within(1, 16384);
  list.add("eprojs", eprojs, "Width of the encoder's projections and output").within(1, 16384);
  list.add("subsample", subsample,
           "Keep every nth frame of the input and then of each layer, as in 1_2_2_1_1; entries past the last layer are "
           "unused")
      .only_with("an --etype that ends in p and has no vgg", [this] { return etype.subsamples(); });
  list.add("last-tanh", last_tanh, "Put a tanh after the last projection too, as ESPnet did up to 0.5.4")
      .only_with("an --etype that ends in p", [this] { return etype.projected(); });
  list.add("dropout-rate", dropout_rate, "Dropout between encoder layers and before the CTC layer")
      .within(0, 0.99)
      .only_with("--elayers above 1 or --mtlalpha above 0", [this] { return elayers > 1 || mtlalpha > 0; });

  list.add_choice("atype", atype, {"dot", "add", "location"},
                  "Attention; location is add that also sees its last weights");
  list.add("adim", adim, "Width of the attention").within(1, 16384);
  list.add("aconv-chans", aconv_chans, "Filters over the last attention weights").within(1, 1024);
  list.add("aconv-filts", aconv_filts, "Frames that those filters reach to each side").within(0, 2048);
  list.add("dlayers", dlayers, "LSTM layers of the decoder").within(1, 100);
  list.add("dunits", dunits, "Their width, and that of the embedding").within(1, 16384);
  list.add("context-residual", context_residual, "Show the attention's result to the output layer too");
  list.add("dropout-rate-decoder", dropout_rate_decoder, "Dropout on the embedding and after each decoder layer")
      .within(0, 0.99);
  list.add("sampling-probability", sampling_probability,
           "How often training feeds the decoder its own best guess instead of the true symbol")
      .within(0, 1);

  list.add("mtlalpha", mtlalpha, "CTC's share of the loss; the attention decoder has the rest").within(0, 1);
  list.add_choice("lsm-type", lsm_type, {"none", "unigram"},
                  "Label smoothing; unigram follows the training set's labels");
  list.add("lsm-weight", lsm_weight, "Its share of the decoder's loss")
      .within(0, 1)
      .only_with("--lsm-type unigram", [this] { return lsm_type == Smoothing::unigram; });
  list.at("lsm-type").only_with("--lsm-weight above 0", [this] {
    return lsm_type == Smoothing::none || lsm_weight > 0;
  });

  for (const char* name : {"aconv-chans", "aconv-filts"})
    list.at(name).only_with("--atype location", [this] { return atype == AttentionType::location; });
  for (const char* name : {"atype", "adim", "aconv-chans", "aconv-filts", "dlayers", "dunits", "context-residual",
                           "dropout-rate-decoder", "sampling-probability", "lsm-type", "lsm-weight"})
    list.at(name).only_with("--mtlalpha below 1", [this] { return mtlalpha < 1; });
}

Settings Hybrid::defaults() const {
  Settings settings = {{"features", "kaldi-fbank"},
                       {"normalize", "global"},
                       {"optimizer", "adadelta"},
                       {"learning-anneal", "1"},
                       {"eps", "1e-8"},
                       {"eps-decay", "0.01"},
                       {"max-norm", "5"}};
  settings["criterion"] = mtlalpha < 1 ? "acc" : "loss";
  settings["decoder"] = mtlalpha < 1 ? "beam" : "greedy";
  settings["ctc-weight"] = mtlalpha == 1 ? "1" : mtlalpha > 0 ? "0.3" : "0";
  return settings;
}

// The rate is a factor on Adadelta's.
Settings Hybrid::fine_tuning_defaults() const { return {{"lr", "0.2"}, {"epochs", "10"}}; }

std::unique_ptr<Network> Hybrid::build(const Scope& scope, const NetworkEnds& ends) const {
  if (ends.blank < 0 || ends.start < 0 || ends.end < 0)
    fail("a hybrid model needs labels with a blank and an end symbol");
  return std::make_unique<HybridNetwork>(scope.with_init(espnet_init), *this, ends);
}

}  // namespace ds
