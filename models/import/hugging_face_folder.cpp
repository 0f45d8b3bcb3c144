#include "models/import/hugging_face_folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/import/pytorch/torch_file.h"

namespace ds {
namespace {

namespace fs = std::filesystem;

bool names_hugging_face_weights(const fs::path& path) {
  return std::count(kHuggingFaceWeights.begin(), kHuggingFaceWeights.end(), path.filename().string()) > 0;
}

// Empty if `location` is neither a folder nor one of the files by which people name theirs.
fs::path hugging_face_folder_of(const fs::path& location) {
  std::error_code unreachable;
  if (fs::is_directory(location, unreachable)) return location;
  if (location.filename() != kHuggingFaceConfig && !names_hugging_face_weights(location)) return {};
  return location.has_parent_path() ? location.parent_path() : ".";
}

StoredTensors sharded_tensors(const fs::path& index_path) {
  const JsonSettings index = JsonSettings::read(index_path).section("weight_map");
  std::map<std::string, StoredTensors> shards;
  StoredTensors tensors;
  for (const std::string& name : index.keys()) {
    const std::string file = index.text(name).value_or("");
    if (file.find('/') != std::string::npos)
      fail("{}: the shard {:.100} is not a file of this folder", index.place(), file);
    if (!shards.contains(file)) shards[file] = read_tensors(index_path.parent_path() / file);
    auto tensor = shards[file].extract(name);
    if (tensor.empty()) fail("{} puts tensor {:.100} in {}, which lacks it", index_path.string(), name, file);
    tensors.insert(std::move(tensor));
  }
  return tensors;
}

}  // namespace

HuggingFaceFolder::HuggingFaceFolder(const fs::path& location)
    : path_(hugging_face_folder_of(location)),
      chosen_weights_(names_hugging_face_weights(location) && location != path_ ? location : fs::path()),
      config_(JsonSettings::read(path_ / kHuggingFaceConfig)) {}

bool HuggingFaceFolder::has(const std::string& file) const {
  std::error_code unreachable;
  return fs::exists(fs::symlink_status(path_ / file, unreachable));
}

JsonSettings HuggingFaceFolder::optional_json(const std::string& file) const {
  return has(file) ? JsonSettings::read(path_ / file) : JsonSettings();
}

JsonSettings HuggingFaceFolder::preprocessor() const {
  const JsonSettings processor = optional_json("processor_config.json");
  return processor.has_section("feature_extractor") ? processor.section("feature_extractor")
                                                    : optional_json("preprocessor_config.json");
}

StoredTensors HuggingFaceFolder::tensors() const {
  fs::path file = chosen_weights_;
  for (const char* name : kHuggingFaceWeights) {
    if (file.empty() && has(name)) file = path_ / name;
  }
  if (file.empty())
    fail("{} has no weights: it holds none of {}", path_.string(), fmt::join(kHuggingFaceWeights, ", "));
  return file.extension() == ".json" ? sharded_tensors(file) : read_tensors(file);
}

bool is_hugging_face(const fs::path& location) {
  const fs::path folder = hugging_face_folder_of(location);
  std::error_code unreachable;
  return !folder.empty() && fs::exists(folder / kHuggingFaceConfig, unreachable) &&
         HuggingFaceFolder(location).config().has("model_type");
}

}  // namespace ds
