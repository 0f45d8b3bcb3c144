// A save folder's copy of the model that its run fine-tunes. Checkpoints leave their frozen weights to it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/model/model.h"
#include "engine/train/save_folder/checkpoints.h"

namespace ds {

struct StartingModel {
  const Model& model;
  Stream& stream;
  std::string name;  // as --finetune-from gave it
  std::string fingerprint;
};

std::filesystem::path starting_model_path(const std::filesystem::path& save_folder);

// Writes the copy, unless a sound one is there. Gives nothing if a file that no run wrote has its name.
std::optional<CheckedFile> keep_starting_model(const std::filesystem::path& save_folder, const StartingModel& start,
                                               const Checkpoints& checkpoints);

// Whether the folder has a sound copy of the model that once had this name.
bool has_starting_model(const std::filesystem::path& save_folder, const std::string& name);

}  // namespace ds
