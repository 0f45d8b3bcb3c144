#include "models/conformer/import_nemo.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "data/text/tokenizer_json.h"
#include "models/conformer/import.h"

namespace ds {
namespace {

void require_parakeets_encoder(const JsonSettings& encoder) {
  require_nemo_class(encoder, "ConformerEncoder");
  // Left out, it means another.
  if (!encoder.has("subsampling"))
    fail("{} has no \"subsampling\", and only dw_striding is supported", encoder.place());
  for (const auto& [key, supported] : Settings{{"subsampling", "dw_striding"},
                                               {"self_attention_model", "rel_pos"},
                                               {"att_context_size", "-1,-1"},
                                               {"causal_downsampling", "false"},
                                               {"conv_norm_type", "batch_norm"},
                                               {"conv_context_size", ""},
                                               {"untie_biases", "true"},
                                               {"reduction", ""},
                                               {"feat_out", "-1"}})
    encoder.require(key, supported);
}

Settings encoder_settings(const JsonSettings& encoder, const StoredTensors& tensors) {
  const auto extent = [&](const char* name) { return std::to_string(extent_of(tensors, name, 0)); };
  const std::string biased = tensors.contains("encoder.layers.0.feed_forward1.linear1.bias") ? "true" : "false";
  Settings settings = {{"intermediate-size", extent("encoder.layers.0.feed_forward1.linear1.weight")},
                       {"subsampling-conv-channels", extent("encoder.subsampling.layers.0.weight")},
                       {"attention-bias", biased},
                       {"convolution-bias", biased}};
  copy_nemo_settings(encoder,
                     {{"d_model", "hidden-size"},
                      {"n_layers", "num-hidden-layers"},
                      {"n_heads", "num-attention-heads"},
                      {"conv_kernel_size", "conv-kernel-size"},
                      {"subsampling_factor", "subsampling-factor"},
                      {"xscaling", "scale-input"},
                      {"dropout", "dropout"},
                      {"dropout_att", "attention-dropout"}},
                     settings);
  if (settings.contains("dropout")) settings["activation-dropout"] = settings["dropout"];
  return settings;
}

Settings feature_settings(const JsonSettings& preprocessor) {
  require_nemo_class(preprocessor, "AudioToMelSpectrogramPreprocessor");
  for (const auto& [key, supported] : Settings{{"normalize", "per_feature"},
                                               {"window", "hann"},
                                               {"log", "true"},
                                               {"log_zero_guard_type", "add"},
                                               {"frame_splicing", "1"},
                                               {"n_window_size", ""},
                                               {"n_window_stride", ""},
                                               {"lowfreq", "0"},
                                               {"highfreq", ""},
                                               {"exact_pad", "false"},
                                               {"mel_norm", "slaney"}})
    preprocessor.require(key, supported);
  if (preprocessor.number("mag_power").value_or(2) != 2) preprocessor.require("mag_power", "2");
  if (std::abs(preprocessor.number("log_zero_guard_value").value_or(0x1p-24) - 0x1p-24) > 1e-10)
    preprocessor.require("log_zero_guard_value", "2^-24");
  const double rate = preprocessor.number("sample_rate").value_or(16000);
  const auto samples = [&](const char* key, double usual) {
    return std::llround(std::floor(std::clamp(preprocessor.number(key).value_or(usual) * rate, 0.0, 1e9)));
  };
  const int64_t window = samples("window_size", 0.02);
  nlohmann::json same = {
      {"sampling_rate", preprocessor.integer("sample_rate").value_or(16000)},
      {"win_length", window},
      {"hop_length", samples("window_stride", 0.01)},
      {"n_fft", preprocessor.integer("n_fft").value_or(std::bit_ceil(static_cast<uint64_t>(window)))},
      {"preemphasis", preprocessor.number("preemph").value_or(preprocessor.is_null("preemph") ? 0 : 0.97)}};
  return read_parakeet_preprocessor({std::move(same), preprocessor.place()},
                                    preprocessor.integer("features").value_or(64));
}

StoredTensors with_our_names(StoredTensors tensors) {
  drop_prefix(tensors, "preprocessor.");
  drop_suffix(tensors, ".num_batches_tracked");
  StoredTensors renamed;
  for (auto& [stored_name, tensor] : tensors) {
    std::string name = stored_name;
    for (const auto& [from, to] :
         {std::pair<std::string_view, std::string_view>{".pre_encode.conv.", ".subsampling.layers."},
          {".pre_encode.out.", ".subsampling.linear."},
          {".linear_q.", ".q_proj."},
          {".linear_k.", ".k_proj."},
          {".linear_v.", ".v_proj."},
          {".linear_out.", ".o_proj."},
          {".linear_pos.", ".relative_k_proj."},
          {".pos_bias_", ".bias_"},
          {".conv.batch_norm.", ".conv.norm."}}) {
      if (const size_t at = name.find(from); at != std::string::npos) name.replace(at, from.size(), to);
    }
    renamed[name] = std::move(tensor);
  }
  return renamed;
}

}  // namespace

ForeignModel import_nemo_encoder(NemoArchive archive) {
  const JsonSettings encoder = archive.config.section("encoder");
  require_parakeets_encoder(encoder);
  ForeignModel foreign{.features = feature_settings(archive.config.section("preprocessor")),
                       .tensors = with_our_names(std::move(archive.tensors))};
  foreign.architecture_settings = encoder_settings(encoder, foreign.tensors);
  try {
    foreign.labels = data::pieces_and_blank(archive.tokenizer);
  } catch (const Error& error) {
    fail("{}: its tokenizer: {}", archive.config.place(), error.what());
  }
  return foreign;
}

bool is_nemo_ctc(const NemoArchive& archive) { return archive.tensors.contains("decoder.decoder_layers.0.weight"); }

ForeignModel import_nemo_ctc(NemoArchive archive) {
  require_nemo_class(archive.config.section("decoder"), "ConvASRDecoder");
  ForeignModel foreign = import_nemo_encoder(std::move(archive));
  rename_prefix(foreign.tensors, "decoder.decoder_layers.0.", "ctc_head.");
  return foreign;
}

}  // namespace ds
