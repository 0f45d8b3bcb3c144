#include "models/open/peft.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <regex>

#include "common/text_file.h"
#include "engine/model/fields.h"
#include "engine/model/model_file.h"
#include "hub/hub.h"
#include "models/import/hugging_face_folder.h"
#include "models/import/pytorch/torch_file.h"
#include "models/open/hugging_face.h"

namespace ds {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPeftConfig = "adapter_config.json";
constexpr const char* kPeftWeights = "adapter_model.safetensors";
constexpr const char* kPeftGeneration = "generation_config.json";
constexpr std::string_view kPeftPrefix = "base_model.model.";

void require_plain_lora(const JsonSettings& config, const StoredTensors& adapter) try {
  config.require("peft_type", "LORA");
  for (const char* key : {"use_dora", "lora_bias", "fan_in_fan_out"}) config.require(key, "false");
  for (const char* key :
       {"layer_replication", "target_parameters", "trainable_token_indices", "alora_invocation_tokens"})
    config.require(key, "");
  const std::string start = config.text("init_lora_weights").value_or("");
  for (const char* method : {"pissa", "olora", "corda", "loftq"}) {
    if (start.starts_with(method))
      fail("{}: \"init_lora_weights\" is {:.40}, which changes the base model too", config.place(), start);
  }
  for (const auto& [name, tensor] : adapter) {
    if (name.find(".lora_embedding_") != std::string::npos) fail("{:.200} adapts an embedding", name);
  }
} catch (const Error& error) {
  fail("{}. Merge the adapter in peft, and give that model.", error.what());
}

std::string base_folder_of(const JsonSettings& config) {
  std::string name = config.text("base_model_name_or_path").value_or("");
  if (is_hugging_face(name)) return name;
  if (std::ranges::count(name, '/') != 1 || name.starts_with('.') || name.starts_with('/'))
    fail(
        "{}: \"base_model_name_or_path\" is \"{:.200}\", which is neither a Hugging Face folder here nor OWNER/NAME. "
        "Write the base model's place there.",
        config.place(), name);
  const std::optional<std::string> revision = config.text("revision");
  return hub::fetch("hf:" + name + (revision ? '@' + *revision : ""), nullptr);
}

// In the file's order, since the first that matches counts.
std::vector<std::string> alpha_patterns(const fs::path& config) {
  const auto patterns =
      nlohmann::ordered_json::parse(read_text_file(config)).value("alpha_pattern", nlohmann::ordered_json());
  std::vector<std::string> keys;
  for (const auto& item : patterns.items()) keys.push_back(item.key());
  return keys;
}

float scale_of_layer(const JsonSettings& config, const std::vector<std::string>& patterns, const std::string& layer,
                     int64_t rank) {
  constexpr size_t kLongestPattern = 200;
  const JsonSettings alphas = config.section("alpha_pattern");
  const auto match = std::ranges::find_if(patterns, [&](const std::string& pattern) {
    try {
      if (pattern.size() > kLongestPattern || layer.size() > kLongestPattern)
        throw std::regex_error(std::regex_constants::error_complexity);
      return std::regex_match(layer, std::regex("(.*\\.)?(" + pattern + ")"));
    } catch (const std::regex_error&) {
      fail("{}: \"{:.60}\" is not a usable regular expression", alphas.place(), pattern);
    }
  });
  const std::optional<double> alpha = match != patterns.end() ? alphas.number(*match) : std::nullopt;
  const auto divisor = static_cast<double>(rank);
  return static_cast<float>(alpha.value_or(config.number("lora_alpha").value_or(8)) /
                            (config.flag("use_rslora").value_or(false) ? std::sqrt(divisor) : divisor));
}

// The others are layers or biases that were trained whole.
void add_tensors(const StoredTensors& adapter, StoredTensors& base) {
  for (const auto& [stored_name, tensor] : adapter) {
    std::string name = stored_name.starts_with(kPeftPrefix) ? stored_name.substr(kPeftPrefix.size()) : stored_name;
    if (const size_t at = name.find(".base_layer."); at != std::string::npos)
      name.erase(at, std::string_view(".base_layer").size());
    if (!is_adapter(name) && (!base.contains(name) || base.at(name).shape != tensor.shape))
      fail("the adapter's tensor {:.200} has no place in the model", name);
    base[name] = tensor;
  }
}

}  // namespace

bool is_peft_folder(const fs::path& location) {
  std::error_code unreachable;
  const auto has = [&](const char* file) { return fs::exists(location / file, unreachable); };
  return has(kPeftConfig) && std::ranges::none_of(kHuggingFaceWeights, has);
}

ForeignModel import_peft(const fs::path& folder) {
  const JsonSettings config = JsonSettings::read(folder / kPeftConfig);
  std::error_code absent;
  const bool is_older = !fs::exists(folder / kPeftWeights, absent) && fs::exists(folder / "adapter_model.bin", absent);
  const StoredTensors adapter = read_tensors(folder / (is_older ? "adapter_model.bin" : kPeftWeights));
  require_plain_lora(config, adapter);
  for (const auto& [name, tensor] : adapter) {
    if (name.find(".proj_out.") != std::string::npos)
      fail("{}: {:.200} parts Whisper's output layer from its embedding, which is not supported", folder.string(),
           name);
  }
  const std::vector<std::string> patterns = alpha_patterns(folder / kPeftConfig);
  ForeignModel foreign = import_hugging_face(base_folder_of(config));
  try {
    add_tensors(adapter, foreign.tensors);
    merge_adapters(foreign.tensors, [&](const std::string& layer, int64_t rank) {
      return scale_of_layer(config, patterns, layer, rank);
    });
  } catch (const Error& error) {
    fail(
        "{} does not fit its base, {:.200}: {}. If it was trained on another model, name that as "
        "\"base_model_name_or_path\" in {}.",
        folder.string(), config.text("base_model_name_or_path").value_or(""), error.what(), kPeftConfig);
  }
  const JsonSettings generation =
      fs::exists(folder / kPeftGeneration, absent) ? JsonSettings::read(folder / kPeftGeneration) : JsonSettings();
  for (const char* name : {"language", "task"}) {
    if (const auto text = generation.text(name); text && foreign.architecture_settings.contains(name))
      foreign.architecture_settings[name] = *text;
  }
  foreign.system = "peft";
  return foreign;
}

std::string name_as_peft_base(const std::string& name, const fs::path& location) {
  if (!is_hugging_face(location) || is_peft_folder(location)) return "";
  if (hub::is_hub_name(name)) return name;
  return fs::absolute(fs::is_directory(location) ? location : fs::absolute(location).parent_path()).lexically_normal();
}

void export_peft(const fs::path& model_file, const fs::path& folder) {
  using nlohmann::json;
  File::open(model_file);  // which says why if it cannot
  const std::optional<CheckedFile> file =
      is_model_file(model_file) ? std::optional<CheckedFile>(model_file) : std::nullopt;
  const AdapterOptions options = file ? stored_adapters(*file) : AdapterOptions();
  if (!file || options.rank == 0)
    fail<UsageError>("--adapter needs the model or a checkpoint of a run with --lora-rank, and {} is none",
                     model_file.string());
  if (options.with_other_weights)
    fail<UsageError>("{} has new labels or layers beside its adapters; leave --adapter out to write the whole model",
                     model_file.string());
  if (options.base.empty())
    fail<UsageError>(
        "{} did not start from a Hugging Face model, so peft has no base for its adapters; leave --adapter out",
        model_file.string());
  file->verify();
  std::vector<NamedTensor> tensors;
  json layers = json::array();
  for (const auto& [name, tensor] : file->tensors()) {
    if (!is_adapter(name) || name.starts_with(kOptimizerPrefix)) continue;
    tensors.push_back({std::string(kPeftPrefix) + name, tensor});
    if (name.ends_with(kAdapterDown)) layers.push_back(name.substr(0, name.size() - kAdapterDown.size()));
  }
  json config = {{"peft_type", "LORA"},
                 {"base_model_name_or_path", options.base},
                 {"task_type", nullptr},
                 {"r", options.rank},
                 {"lora_alpha", options.alpha_in_use()},
                 {"lora_dropout", 0.0},
                 {"target_modules", layers},
                 {"bias", "none"},
                 {"inference_mode", true}};
  if (hub::is_hub_name(options.base)) {
    const size_t first = options.base.find(':') + 1, at = options.base.find('@');
    config["base_model_name_or_path"] = options.base.substr(first, at - first);
    if (at != std::string::npos) config["revision"] = options.base.substr(at + 1);
  }
  HuggingFaceFiles files = {{kPeftConfig, config.dump(2) + '\n'}};
  const auto settings = json_field<Settings>(file->metadata(), "arch_options");
  if (settings.contains("language") && settings.at("language") != "auto")
    files[kPeftGeneration] = json{{"language", settings.at("language")}, {"task", settings.at("task")}}.dump(2) + '\n';
  write_hugging_face_folder(folder, files, kPeftWeights, std::move(tensors));
}

}  // namespace ds
