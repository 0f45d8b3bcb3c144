// Model folders as Hugging Face's transformers saves them.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <string>

#include "models/import/foreign_model.h"
#include "models/import/hugging_face_json.h"

namespace ds {

constexpr const char* kHuggingFaceConfig = "config.json";
constexpr std::array<const char*, 4> kHuggingFaceWeights = {"model.safetensors", "model.safetensors.index.json",
                                                            "pytorch_model.bin", "pytorch_model.bin.index.json"};

class HuggingFaceFolder {
 public:
  // `location` is the folder, or its config.json, or the file of weights in it that is to be used.
  explicit HuggingFaceFolder(const std::filesystem::path& location);

  const std::filesystem::path& path() const { return path_; }
  const JsonSettings& config() const { return config_; }
  bool has(const std::string& file) const;
  // With no keys if there is no such file.
  JsonSettings optional_json(const std::string& file) const;
  // The feature extractor's settings, wherever this release of transformers has put them. There may be none.
  JsonSettings preprocessor() const;
  // From safetensors or else from PyTorch's format, in one file or in shards.
  StoredTensors tensors() const;

 private:
  std::filesystem::path path_, chosen_weights_;
  JsonSettings config_;
};

// Whether `location` is a folder with a config.json that has a model_type, or such a folder's config or weights.
bool is_hugging_face(const std::filesystem::path& location);

// The text of each file that goes beside the weights, by its name.
using HuggingFaceFiles = std::map<std::string, std::string>;

}  // namespace ds
