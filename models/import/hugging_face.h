// Model folders as Hugging Face's transformers saves them. Each model_type has its importer in its own architecture's
// folder, and a line in hugging_face.cpp.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "models/import/foreign_model.h"
#include "models/import/hugging_face_json.h"

namespace ds {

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
ForeignModel import_hugging_face(const std::filesystem::path& location);

// The text of each file that goes beside the weights, by its name.
using HuggingFaceFiles = std::map<std::string, std::string>;

// Writes a folder that transformers loads. Throws, before it writes anything, if transformers has no such model or if
// the folder holds other files than these.
void export_hugging_face(const Model& model, Stream& stream, const std::filesystem::path& folder);

}  // namespace ds
