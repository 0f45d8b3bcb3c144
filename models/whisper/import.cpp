#include "models/whisper/import.h"

#include "models/whisper/architecture.h"

namespace ds {
namespace {

constexpr const char* kWhisperTokens = "model.decoder.embed_tokens.weight";
constexpr int64_t kEnglishOnlyTokens = 51864;

// config.json has older copies of some of these, and its forced_decoder_ids may force English.
void read_generation(const JsonSettings& config, const JsonSettings& generation, Whisper& options) {
  OptionList list;
  options.describe(list);
  for (const char* name :
       {"is-multilingual", "language", "task", "suppress-tokens", "begin-suppress-tokens", "alignment-heads"}) {
    const JsonSettings& source = generation.has(config_key(name)) ? generation : config;
    std::optional<std::string> text = source.text(config_key(name));
    if (!text) continue;
    std::erase_if(*text, [](char c) { return c == '[' || c == ']'; });
    try {
      list.at(name).set(*text);
    } catch (const UsageError& error) {
      fail("{}: \"{}\" is not supported: {:.300}", source.place(), config_key(name), error.what());
    }
  }
}

// A distilled model may keep its teacher's list.
bool has_its_alignment_heads(const Whisper& options) {
  for (size_t i = 0; i < options.alignment_heads.size(); i += 2) {
    if (options.alignment_heads[i] >= options.decoder_layers) return false;
  }
  return true;
}

void drop_tied_output(StoredTensors& tensors) {
  const auto output = tensors.extract("proj_out.weight");
  if (!output) return;
  if (!tensors.contains(kWhisperTokens)) tensors[kWhisperTokens] = output.mapped();
  if (tensors.at(kWhisperTokens).fetch().floats() != output.mapped().fetch().floats())
    fail("proj_out.weight differs from {}, and only a Whisper that ties the two is supported", kWhisperTokens);
}

}  // namespace

ForeignModel import_whisper(const HuggingFaceFolder& folder) {
  const JsonSettings &config = folder.config(), preprocessor = folder.preprocessor();
  config.require("activation_function", "gelu");
  config.require("scale_embedding", "false");
  const std::string bands = config.text("num_mel_bins").value_or("80");
  for (const auto& [key, value] :
       Settings{{"feature_size", bands}, {"sampling_rate", "16000"}, {"n_fft", "400"}, {"hop_length", "160"}})
    preprocessor.require(key, value);

  ForeignModel foreign{.features = {{"features", "whisper-mel"}, {"mel-bands", bands}}, .tensors = folder.tensors()};
  drop_tied_output(foreign.tensors);
  const int64_t classes = extent_of(foreign.tensors, kWhisperTokens, 0);
  foreign.labels = import_whisper_vocabulary(folder, classes);

  Whisper options;
  OptionList list;
  options.describe_network(list);
  apply_config(config, list);
  options.is_multilingual = classes != kEnglishOnlyTokens;
  read_generation(config, folder.optional_json("generation_config.json"), options);
  if (!has_its_alignment_heads(options)) options.alignment_heads.clear();
  foreign.architecture_settings = settings_of(options);
  return foreign;
}

}  // namespace ds
