#include "models/conformer/import.h"

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/text_file.h"
#include "data/text/tokenizer_json.h"
#include "models/conformer/options.h"

namespace ds {
namespace {

constexpr const char* kParakeetTokenizer = "tokenizer.json";

// Those of ParakeetEncoderConfig that are not ours.
conformer::Options parakeet_defaults() {
  conformer::Options options;
  options.hidden_size = 1024;
  options.num_hidden_layers = 24;
  options.num_attention_heads = 8;
  options.intermediate_size = 4096;
  options.conv_kernel_size = 9;
  options.subsampling_factor = conformer::Options::SubsamplingFactor::eight;
  options.layerdrop = 0.1;
  return options;
}

conformer::Options read_parakeet_encoder(const JsonSettings& encoder, std::vector<std::string>& warnings) {
  encoder.require("model_type", "parakeet_encoder");
  encoder.require("hidden_act", "silu");
  encoder.require("subsampler_hidden_act", "relu");
  encoder.require("subsampling_conv_kernel_size", "3");
  encoder.require("subsampling_conv_stride", "2");
  if (encoder.number("dropout_positions").value_or(0) > 0)
    warnings.push_back(encoder.place() + ": \"dropout_positions\" is not used: training drops no position codes");
  conformer::Options options = parakeet_defaults();
  OptionList list;
  options.describe(list);
  apply_config(encoder, list);
  return options;
}

// Features truncate a duration to whole samples, so it must not round down.
std::string seconds_of_samples(int64_t samples, int64_t rate) {
  const double seconds = static_cast<double>(samples) / static_cast<double>(rate);
  const bool falls_short = seconds * static_cast<double>(rate) < static_cast<double>(samples);
  return fmt::format("{}", falls_short ? std::nextafter(seconds, 2 * seconds) : seconds);
}

int64_t transform_length(int64_t window) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(window))); }

void require_parakeets_features(const Model& model) {
  const data::FeatureOptions& features = model.features().options();
  if (features.front_end != &data::kNemoMel || features.normalize != data::Normalization::band ||
      model.features().width() != features.mel_bands || features.subsampling != 1) {
    fail("transformers' Parakeet takes plain --features nemo-mel with --normalize band, and this model has others");
  }
  const int factor = std::stoi(model.architecture_settings().at("subsampling-factor"));
  if (features.mel_bands % factor != 0) {
    fail("transformers' Parakeet needs --mel-bands to be a multiple of the subsampling factor {}, not {}", factor,
         features.mel_bands);
  }
}

}  // namespace

Settings read_parakeet_preprocessor(const JsonSettings& preprocessor, int64_t bands) {
  const auto samples = [&](const char* key, int64_t usual) {
    constexpr int64_t kMost = 1 << 20;
    const int64_t value = preprocessor.integer(key).value_or(usual);
    if (value < 1 || value > kMost)
      fail("{}: \"{}\" must be from 1 to {}, not {}", preprocessor.place(), key, kMost, value);
    return value;
  };
  const int64_t rate = samples("sampling_rate", 16000), window = samples("win_length", 400);
  if (const int64_t length = samples("n_fft", 512); length != transform_length(window)) {
    fail("{}: \"n_fft\" is {}, but with a window of {} only {} is supported", preprocessor.place(), length, window,
         transform_length(window));
  }
  preprocessor.require("feature_size", std::to_string(bands));
  // A null, which is not the same as no key, turns pre-emphasis off.
  const double preemphasis =
      preprocessor.number("preemphasis").value_or(preprocessor.is_null("preemphasis") ? 0 : 0.97);
  return {{"features", "nemo-mel"},
          {"normalize", "band"},
          {"sample-rate", std::to_string(rate)},
          {"mel-bands", std::to_string(bands)},
          {"window-size", seconds_of_samples(window, rate)},
          {"window-stride", seconds_of_samples(samples("hop_length", 160), rate)},
          {"preemphasis-coefficient", fmt::format("{}", preemphasis)}};
}

data::LabelSpec read_parakeet_labels(const HuggingFaceFolder& folder, int64_t classes, int64_t blank) {
  if (!folder.has(kParakeetTokenizer))
    fail("{} has no {}; save the model's processor there too", folder.path().string(), kParakeetTokenizer);
  const std::filesystem::path path = folder.path() / kParakeetTokenizer;
  const std::string text = read_text_file(path);
  try {
    return data::parse_tokenizer_json(text, classes, blank);
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

ForeignModel import_parakeet_encoder(const HuggingFaceFolder& folder) {
  const JsonSettings encoder = folder.config().section("encoder_config"), preprocessor = folder.preprocessor();
  ForeignModel foreign;
  foreign.architecture_settings = settings_of(read_parakeet_encoder(encoder, foreign.warnings));
  foreign.features = read_parakeet_preprocessor(preprocessor, encoder.integer("num_mel_bins").value_or(80));
  if (preprocessor.keys().empty()) {
    for (const char* name : {"sample-rate", "window-size", "window-stride", "preemphasis-coefficient"})
      foreign.assumed[name] = "the folder has no preprocessor_config.json";
  }
  foreign.tensors = folder.tensors();
  drop_suffix(foreign.tensors, ".num_batches_tracked");
  return foreign;
}

ForeignModel import_parakeet(const HuggingFaceFolder& folder) {
  ForeignModel foreign = import_parakeet_encoder(folder);
  const int64_t classes = extent_of(foreign.tensors, "ctc_head.weight", 0);
  foreign.labels = read_parakeet_labels(folder, classes, folder.config().integer("pad_token_id").value_or(classes - 1));
  return foreign;
}

HuggingFaceFiles parakeet_side_files(const Model& model) {
  return parakeet_files(
      model,
      {{"model_type", "parakeet_ctc"}, {"architectures", {"ParakeetForCTC"}}, {"pad_token_id", model.labels().blank()}},
      data::kPadToken);
}

HuggingFaceFiles parakeet_files(const Model& model, nlohmann::ordered_json config, std::string_view blank_token) {
  using Json = nlohmann::ordered_json;
  require_parakeets_features(model);
  const data::FeatureOptions& features = model.features().options();
  const data::Labels& labels = model.labels();
  const auto options = overlay<conformer::Options>({}, model.architecture_settings());
  if (options.chunking.given()) fail("transformers' Parakeet has no --chunk-frames");

  config["vocab_size"] = labels.size();
  config["encoder_config"] = {{"model_type", "parakeet_encoder"}, {"num_mel_bins", features.mel_bands}};
  for (const auto& [name, text] : settings_of(options)) {
    if (name != "chunk-frames" && name != "left-chunks") config["encoder_config"][config_key(name)] = Json::parse(text);
  }
  const Json preprocessor = {{"feature_extractor_type", "ParakeetFeatureExtractor"},
                             {"processor_class", "ParakeetProcessor"},
                             {"feature_size", features.mel_bands},
                             {"sampling_rate", features.sample_rate},
                             {"win_length", features.window_samples()},
                             {"hop_length", features.stride_samples()},
                             {"n_fft", transform_length(features.window_samples())},
                             {"preemphasis", features.kaldi.preemphasis}};
  const Json tokenizer = {{"tokenizer_class", "ParakeetTokenizer"},
                          {"pad_token", labels.blank() == config["pad_token_id"] ? blank_token : data::kPadToken}};
  return {{"config.json", config.dump(2) + '\n'},
          {"preprocessor_config.json", preprocessor.dump(2) + '\n'},
          {"tokenizer_config.json", tokenizer.dump(2) + '\n'},
          {kParakeetTokenizer, data::to_tokenizer_json(labels.spec(), blank_token)}};
}

}  // namespace ds
