// LoRA adapters, as peft saves them.
#pragma once

#include <filesystem>

#include "models/import/foreign_model.h"

namespace ds {

// Whether it is a folder with an adapter and no whole model.
bool is_peft_folder(const std::filesystem::path& location);

// The model that the adapter names as its base, with the adapter merged into it. A base on the hub is downloaded.
ForeignModel import_peft(const std::filesystem::path& folder);

// From a model file or a checkpoint of a run with --lora-rank.
void export_peft(const std::filesystem::path& model_file, const std::filesystem::path& folder);

// How an adapter names the model that a user called `name` and that lies at `location`; "" if transformers cannot load
// it.
std::string name_as_peft_base(const std::string& name, const std::filesystem::path& location);

}  // namespace ds
