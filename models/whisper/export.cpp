#include <nlohmann/json.hpp>

#include "common/strings.h"
#include "models/whisper/import.h"
#include "models/whisper/special_tokens.h"

namespace ds {
namespace {

using nlohmann::json;

struct WhisperExport {
  const Model& model;
  Whisper options;
  whisper::SpecialTokens tokens;

  const std::string& symbol(int32_t id) const { return model.labels().symbols()[id]; }

  json ids_between(int32_t first, int32_t end) const {
    json ids = json::object();
    for (int32_t id = first; id < end; ++id) ids[symbol(id)] = id;
    return ids;
  }

  json in_both_configurations() const {
    return {{"decoder_start_token_id", tokens.start},
            {"bos_token_id", tokens.end},
            {"eos_token_id", tokens.end},
            {"pad_token_id", tokens.end}};
  }

  json config() {
    json all = in_both_configurations();
    OptionList list;
    options.describe_network(list);
    for (const auto& [name, text] : list.settings()) all[config_key(name)] = json::parse(text);
    all.update({{"model_type", "whisper"},
                {"architectures", json::array({"WhisperForConditionalGeneration"})},
                {"is_encoder_decoder", true},
                {"vocab_size", tokens.classes},
                {"num_mel_bins", model.features().width()}});
    return all;
  }

  json generation() const {
    json all = in_both_configurations();
    all.update({{"max_length", options.max_target_positions},
                {"max_initial_timestamp_index", 50},
                {"is_multilingual", options.is_multilingual},
                {"no_timestamps_token_id", tokens.no_timestamps},
                {"prev_sot_token_id", tokens.previous},
                {"suppress_tokens", options.suppress_tokens},
                {"begin_suppress_tokens", options.begin_suppress_tokens}});
    for (size_t i = 0; i < options.alignment_heads.size(); i += 2)
      all["alignment_heads"].push_back({options.alignment_heads[i], options.alignment_heads[i + 1]});
    if (!tokens.has_languages()) return all;
    all["lang_to_id"] = ids_between(tokens.start + 1, tokens.translate);
    all["task_to_id"] = {{"transcribe", tokens.transcribe}, {"translate", tokens.translate}};
    const int32_t language = tokens.language_token(options.language);
    if (language != whisper::kNoToken) all["language"] = tokens.languages[language - tokens.start - 1];
    if (language != whisper::kNoToken || options.task == Whisper::Task::translate)
      all["task"] = model.architecture_settings().at("task");
    return all;
  }

  json preprocessor() const {
    return {{"feature_extractor_type", "WhisperFeatureExtractor"},
            {"processor_class", "WhisperProcessor"},
            {"feature_size", model.features().width()},
            {"sampling_rate", 16000},
            {"n_fft", 400},
            {"hop_length", 160},
            {"chunk_length", std::lround(model.window_seconds())}};
  }

  json tokenizer() const {
    json added = json::array(), merges = json::array();
    for (int32_t id = tokens.end; id < tokens.classes; ++id) {
      added.push_back({{"id", id},
                       {"content", symbol(id)},
                       {"single_word", false},
                       {"lstrip", false},
                       {"rstrip", false},
                       {"normalized", tokens.is_timestamp(id)},
                       {"special", !tokens.is_timestamp(id)}});
    }
    for (const std::string_view line : split(model.labels().spec().tokenizer, '\n')) {
      if (!line.empty()) merges.push_back(line);
    }
    const json bytes = {
        {"type", "ByteLevel"}, {"add_prefix_space", false}, {"trim_offsets", true}, {"use_regex", true}};
    return {{"version", "1.0"},
            {"added_tokens", added},
            {"pre_tokenizer", bytes},
            {"decoder", bytes},
            {"model", {{"type", "BPE"}, {"vocab", ids_between(0, tokens.end + 1)}, {"merges", merges}}}};
  }

  json tokenizer_config() const {
    json all = {
        {"tokenizer_class", "WhisperTokenizer"}, {"processor_class", "WhisperProcessor"}, {"add_prefix_space", false}};
    for (const char* role : {"bos_token", "eos_token", "pad_token", "unk_token"}) all[role] = symbol(tokens.end);
    for (int32_t id = tokens.end; id < tokens.first_timestamp; ++id)
      all["additional_special_tokens"].push_back(symbol(id));
    return all;
  }
};

}  // namespace

HuggingFaceFiles whisper_side_files(const Model& model) {
  const data::FeatureOptions& features = model.features().options();
  if (model.labels().spec().units != data::Units::bytes)
    fail("transformers' Whisper needs Whisper's own tokens, and this model has other labels");
  if (features.front_end != &data::kWhisperMel || features.sample_rate != 16000 || features.window_samples() != 400 ||
      features.stride_samples() != 160 || model.features().width() != features.mel_bands || features.subsampling != 1)
    fail("transformers' Whisper takes plain --features whisper-mel, and this model has others");
  const auto options = overlay<Whisper>(model.architecture_settings(), {});
  WhisperExport of{model, options, {model.labels(), options.is_multilingual}};
  const auto text = [](const json& value) { return value.dump(2) + '\n'; };
  return {{"config.json", text(of.config())},
          {"generation_config.json", text(of.generation())},
          {"preprocessor_config.json", text(of.preprocessor())},
          {"tokenizer.json", text(of.tokenizer())},
          {"tokenizer_config.json", text(of.tokenizer_config())},
          {"vocab.json", text(of.ids_between(0, of.tokens.end + 1))},
          {"added_tokens.json", text(of.ids_between(of.tokens.end + 1, of.tokens.classes))},
          {"merges.txt", "#version: 0.2\n" + model.labels().spec().tokenizer}};
}

}  // namespace ds
