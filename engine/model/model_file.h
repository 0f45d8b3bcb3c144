// A model is one safetensors file; docs/reference/files.md defines its metadata.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "engine/model/checked_file.h"
#include "engine/model/model.h"

namespace ds {

// What a checkpoint holds beside the model has names that start with this.
constexpr std::string_view kOptimizerPrefix = "optimizer.";

struct SaveOptions {
  // The type for its matrices. With none, each tensor keeps its own.
  std::optional<DType> matrix_type;
  // A file beside it, in which frozen weights may stay. It may be null.
  const CheckedFile* base = nullptr;
  Metadata more_metadata;
  std::vector<NamedTensor> more_tensors;
};

// Replaces the file whole or not at all. Refuses values that are not finite.
void save_model(const std::filesystem::path& path, const Model& model, Stream& stream, const SaveOptions& options = {});

// Of a model that was opened from anywhere: what its file stores, or for an imported one, what its file would store.
std::string model_checksum(const std::filesystem::path& path, const Model& model, Stream& stream);

// Of rank 0 if it has none.
AdapterOptions stored_adapters(const CheckedFile& file);

// Throws unless the file is sound, and has that model's tensors. Frozen weights may be borrowed.
void verify_file_of(const Model& model, const CheckedFile& file);

using ArchitectureFactory = std::function<std::unique_ptr<Architecture>(const std::string& name)>;

// Any adapters are merged into their layers.
// Throws, naming the file and the cause, if it is cut short, damaged, foreign or from a later release.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, Stream& stream,
                                  const ArchitectureFactory& make_architecture, Precision precision = Precision::fp32);

}  // namespace ds
