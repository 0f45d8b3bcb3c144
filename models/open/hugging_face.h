// Hugging Face folders in and out, each by the family that has its model_type.
#pragma once

#include <filesystem>

#include "engine/io/safetensors.h"
#include "models/import/foreign_model.h"
#include "models/import/hugging_face_folder.h"

namespace ds {

ForeignModel import_hugging_face(const std::filesystem::path& location);

// Writes a folder that transformers loads. Throws, before it writes anything, if transformers has no such model or if
// the folder holds other files than these. transformers runs a model in the type of its tensors, so all get `type`.
void export_hugging_face(const Model& model, Stream& stream, const std::filesystem::path& folder,
                         DType type = DType::f32);
// Throws if the folder holds other files than these. `weights` names the one for the tensors.
void write_hugging_face_folder(const std::filesystem::path& folder, const HuggingFaceFiles& files, const char* weights,
                               std::vector<NamedTensor> tensors);

}  // namespace ds
