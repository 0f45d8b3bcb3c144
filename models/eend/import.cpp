#include "models/eend/import.h"

#include <yaml-cpp/yaml.h>

#include "common/strings.h"
#include "common/text_file.h"

namespace ds {
namespace {

using OptionalPath = std::optional<std::filesystem::path>;

// Beside the checkpoint, or where the recipe keeps it: conf/large serves exp_large/models and pretrained_models/large.
OptionalPath find_yaml(const PeerCheckpoint& checkpoint, const char* name) {
  if (OptionalPath path = checkpoint.beside({name})) return path;
  for (const std::filesystem::path& folder : checkpoint.recipe_folders()) {
    std::string variant = folder.filename().string();
    if (variant.starts_with("exp_")) variant.erase(0, 4);
    if (OptionalPath path = checkpoint.in_recipe(std::filesystem::path("conf") / variant / name)) return path;
  }
  return checkpoint.in_recipe(std::filesystem::path("conf") / name);
}

// What `settings` has already stays.
void add_yaml(const std::filesystem::path& path, Settings& settings) {
  constexpr size_t kLargestYaml = 65536;
  const std::string text = read_text_file(path);
  if (text.size() > kLargestYaml) fail("{} is over the limit of 64 KiB", path.string());
  try {
    Settings found;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsMap()) continue;
      for (const auto& pair : document) {
        if (pair.second.IsScalar()) found[dashed(pair.first.Scalar())] = pair.second.Scalar().substr(0, 100);
      }
    }
    if (found.empty()) fail("{} has no lines of `name: value`", path.string());
    settings.merge(found);
  } catch (const YAML::Exception& error) {
    fail("{} line {}: not valid YAML: {}", path.string(), error.mark.line + 1, error.msg);
  }
}

Settings read_yaml_files(const PeerCheckpoint& checkpoint, ForeignModel& model) {
  std::vector<OptionalPath> paths = {checkpoint.side_file("model-conf", {})};
  if (!paths.front()) {
    const OptionalPath training = find_yaml(checkpoint, "train.yaml");
    paths = {training ? training : find_yaml(checkpoint, "adapt.yaml"), find_yaml(checkpoint, "infer.yaml")};
  }
  Settings settings;
  for (const OptionalPath& path : paths) {
    if (!path) continue;
    add_yaml(*path, settings);
    model.side_files.push_back(path->string());
  }
  return settings;
}

void copy_eend_settings(Settings yaml, ForeignModel& model) {
  if (const std::string type = setting_or(yaml, "model-type", "Transformer"); ascii_lower(type) != "transformer")
    fail("its model_type is {}, but only Transformer can be imported", type);
  // The peer's defaults are not the values of its recipes.
  yaml.merge(Settings{{"frame-size", "1024"}, {"frame-shift", "256"}, {"context-size", "0"}, {"subsampling", "1"}});
  copy_settings(yaml, {"frame-size", "frame-shift", "context-size", "subsampling"}, model.features);
  model.features["sample-rate"] = setting_or(yaml, "sampling-rate", "16000");
  const std::string transform = setting_or(yaml, "input-transform", "");
  model.features["input-transform"] = transform.empty() ? "magnitude" : transform;
  copy_settings(yaml, {"transformer-encoder-n-heads", "transformer-encoder-dropout", "label-delay"},
                model.architecture_settings);
}

}  // namespace

bool is_eend_checkpoint(const PeerCheckpoint& checkpoint) {
  return checkpoint.has_tensor("encoder_norm.weight") && checkpoint.has_prefix("transformer_encoder.layers.");
}

ForeignModel import_eend(PeerCheckpoint checkpoint) {
  ForeignModel model{.system = "EEND_PyTorch", .architecture = "eend"};
  const std::string layers = "transformer_encoder.layers.";
  model.architecture_settings = {
      {"hidden-size", checkpoint.extent("encoder.weight", 0)},
      {"num-speakers", checkpoint.extent("decoder.weight", 0)},
      {"dim-feedforward", checkpoint.extent(layers + "0.linear1.weight", 0)},
      {"transformer-encoder-n-layers", std::to_string(checkpoint.count_layers(layers, ".linear1.weight"))}};

  const Settings yaml = read_yaml_files(checkpoint, model);
  if (!yaml.empty()) {
    copy_eend_settings(yaml, model);
  } else {
    for (const char* name : {"transformer-encoder-n-heads", "sample-rate", "frame-size", "frame-shift",
                             "input-transform", "context-size", "subsampling"})
      model.assumed[name] = "no train.yaml was found beside it, and these are the values of EEND_PyTorch's recipes";
  }
  model.assumed["edge-padding"] = "no checkpoint records it; a training with librosa 0.9 or later had zero";
  model.decoding["chunk-size"] = setting_or(yaml, "chunk-size", "2000");
  model.tensors = std::move(checkpoint.tensors);
  return model;
}

}  // namespace ds
