// A model is one safetensors file; docs/model-file.md defines its metadata.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "engine/io/safetensors.h"
#include "engine/model/model.h"

namespace ds {

// Not damaged, but written by a later release.
class LaterFormat : public Error {
 public:
  using Error::Error;
};

// What a checkpoint holds beside the model. Its tensors' names start with kOptimizerPrefix.
struct TrainingExtras {
  Metadata metadata;
  std::map<std::string, Tensor> tensors;
};
constexpr std::string_view kOptimizerPrefix = "optimizer.";

// Replaces the file whole or not at all. Refuses values that are not finite.
void save_model(const std::filesystem::path& path, const Model& model, Stream& stream,
                const TrainingExtras& extras = {});

// Fills the model's parameters and `extras` from the file, and checks the whole file against its checksum.
void load_weights(const SafetensorsFile& file, Model& model, Stream& stream,
                  const std::map<std::string, Tensor>& extras = {});

// Of a file that has been loaded.
std::string model_checksum(const std::filesystem::path& path);
// Of a model that was opened from anywhere: what its file stores, or for an imported one, what its file would store.
std::string model_checksum(const std::filesystem::path& path, const Model& model, Stream& stream);

// Whether it is a file of ours, of any format version. Throws for a safetensors file with a damaged header.
bool is_model_file(const std::filesystem::path& path);

using ArchitectureFactory = std::function<std::unique_ptr<Architecture>(const std::string& name)>;

// Throws, naming the file and the cause, if it is cut short, damaged, foreign or from a later release.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, Stream& stream,
                                  const ArchitectureFactory& make_architecture);

}  // namespace ds
