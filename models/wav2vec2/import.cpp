#include "models/wav2vec2/import.h"

#include <nlohmann/json.hpp>

#include "models/import/hugging_face_vocabulary.h"
#include "models/wav2vec2/architecture.h"

namespace ds {
namespace {

// Every other option is a key of config.json, with the same default.
constexpr const char* kFreezeFeatureEncoder = "freeze-feature-encoder";

Wav2Vec2 read_wav2vec2_config(const JsonSettings& config, std::vector<std::string>& warnings) {
  config.require("add_adapter", "false");
  config.require("adapter_attn_dim", "");
  config.require("hidden_act", "gelu");
  config.require("feat_extract_activation", "gelu");
  config.require("layer_norm_eps", "1e-05");

  Wav2Vec2 options;
  OptionList list;
  options.describe(list);
  apply_config(config, list);
  options.freeze_feature_encoder = true;
  if (!config.flag("apply_spec_augment").value_or(true)) {
    options.mask_time_prob = 0;
  } else if (config.number("mask_feature_prob").value_or(0) > 0) {
    warnings.push_back(config.place() + ": \"mask_feature_prob\" is not used: training masks frames, but no channels");
  }
  return options;
}

Settings read_wav2vec2_preprocessor(const JsonSettings& preprocessor, ForeignModel& foreign) {
  preprocessor.require("feature_size", "1");
  if (preprocessor.keys().empty()) {
    for (const char* name : {"sample-rate", "normalize"})
      foreign.assumed[name] = "the folder has no preprocessor_config.json";
  }
  return {{"features", "waveform"},
          {"sample-rate", std::to_string(preprocessor.integer("sampling_rate").value_or(16000))},
          {"normalize", preprocessor.flag("do_normalize").value_or(true) ? "utterance" : "none"}};
}

StoredTensors read_wav2vec2_tensors(const HuggingFaceFolder& folder, int64_t width) {
  StoredTensors tensors = folder.tensors();
  for (const char* pretraining_only : {"quantizer.", "project_q.", "project_hid."})
    drop_prefix(tensors, pretraining_only);
  // A bare Wav2Vec2Model has no prefix.
  for (const std::string part : {"feature_extractor.", "feature_projection.", "masked_spec_embed", "encoder."})
    rename_prefix(tensors, part, "wav2vec2." + part);
  const std::string positions = "wav2vec2.encoder.pos_conv_embed.conv.";
  rename_prefix(tensors, positions + "parametrizations.weight.original0", positions + "weight_g");
  rename_prefix(tensors, positions + "parametrizations.weight.original1", positions + "weight_v");

  // Only training uses it, and many checkpoints lack it. It then starts as it does in transformers.
  const auto uniform = [width] {
    Random random(RandomKey(0) / "masked_spec_embed");
    std::vector<float> values(width);
    for (float& value : values) value = static_cast<float>(random.uniform());
    return HostTensor({width}, std::move(values));
  };
  tensors.emplace("wav2vec2.masked_spec_embed", StoredTensor{{width}, uniform});
  return tensors;
}

}  // namespace

ForeignModel import_wav2vec2(const HuggingFaceFolder& folder) {
  ForeignModel foreign;
  const Wav2Vec2 options = read_wav2vec2_config(folder.config(), foreign.warnings);
  foreign.architecture_settings = settings_of(options);
  foreign.features = read_wav2vec2_preprocessor(folder.preprocessor(), foreign);
  foreign.tensors = read_wav2vec2_tensors(folder, options.hidden_size);
  foreign.is_bare_encoder = !foreign.tensors.contains("lm_head.weight") && !foreign.tensors.contains("lm_head.bias");
  if (!foreign.is_bare_encoder) read_ctc_vocabulary(folder, extent_of(foreign.tensors, "lm_head.weight", 0), foreign);
  return foreign;
}

HuggingFaceFiles wav2vec2_side_files(const Model& model) {
  using Json = nlohmann::ordered_json;
  const data::FeatureOptions& features = model.features().options();
  if (features.front_end != &data::kWaveform || model.features().width() != 1 || features.subsampling != 1)
    fail("transformers' wav2vec2 takes plain samples, and this model has other features");
  const data::Labels& labels = model.labels();

  const Settings& settings = model.architecture_settings();
  Json config = {{"model_type", "wav2vec2"},    {"architectures", Json::array({"Wav2Vec2ForCTC"})},
                 {"vocab_size", labels.size()}, {"pad_token_id", labels.blank()},
                 {"bos_token_id", nullptr},     {"eos_token_id", nullptr}};
  const auto is_rate = [](const std::string& name) { return name.find("drop") != name.npos || name.ends_with("prob"); };
  for (const auto& [name, text] : settings) {
    if (name == kFreezeFeatureEncoder) continue;
    const bool is_list = name == "conv-dim" || name == "conv-kernel" || name == "conv-stride";
    const Json value = name == "feat-extract-norm" ? Json(text) : Json::parse(is_list ? '[' + text + ']' : text);
    config[config_key(name)] = is_rate(name) ? Json(value.get<double>()) : value;
  }
  const Json preprocessor = {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
                             {"processor_class", "Wav2Vec2Processor"},
                             {"feature_size", 1},
                             {"sampling_rate", features.sample_rate},
                             {"do_normalize", features.normalize == data::Normalization::utterance},
                             {"padding_value", 0.0},
                             {"return_attention_mask", settings.at("feat-extract-norm") == "layer"}};
  HuggingFaceFiles files = ctc_vocabulary_files(labels);
  files["config.json"] = config.dump(2) + '\n';
  files["preprocessor_config.json"] = preprocessor.dump(2) + '\n';
  return files;
}

}  // namespace ds
