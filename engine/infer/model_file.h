// A model is one safetensors file; docs/model-file.md defines its metadata.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "engine/infer/model.h"

namespace ds {

// Replaces the file whole or not at all. Refuses weights that are not finite.
void save_model(const std::filesystem::path& path, const Model& model, Stream& stream);

using ArchitectureFactory = std::function<std::unique_ptr<Architecture>(const std::string& name)>;

// Throws, naming the file and the cause, if it is cut short, damaged, foreign or from a later release.
std::unique_ptr<Model> load_model(const std::filesystem::path& path, Stream& stream,
                                  const ArchitectureFactory& make_architecture);

}  // namespace ds
