#include "engine/train/save_folder/starting_model.h"

#include "engine/model/model_file.h"

namespace ds {
namespace {

constexpr const char* kStartNameKey = "finetune_from";
constexpr const char* kStartFingerprintKey = "fingerprint";

}  // namespace

std::filesystem::path starting_model_path(const std::filesystem::path& save_folder) {
  return save_folder / "starting-model.safetensors";
}

std::optional<CheckedFile> keep_starting_model(const std::filesystem::path& save_folder, const StartingModel& start,
                                               const Checkpoints& checkpoints) {
  const std::filesystem::path path = starting_model_path(save_folder);
  Metadata found;
  const auto read = [&] {
    found = SafetensorsFile(path).metadata();
    if (found.contains(kStartFingerprintKey)) CheckedFile(path).verify();
  };
  const bool is_sound = std::filesystem::exists(path) && checkpoints.unless_damaged(path, read);
  if (is_sound && !found.contains(kStartFingerprintKey)) return std::nullopt;
  if (!is_sound || found.at(kStartFingerprintKey) != start.fingerprint) {
    save_model(path, start.model, start.stream,
               {.more_metadata = {{kStartNameKey, start.name}, {kStartFingerprintKey, start.fingerprint}}});
  }
  return CheckedFile(path);
}

bool has_starting_model(const std::filesystem::path& save_folder, const std::string& name) try {
  const auto tidy = [](const std::filesystem::path& path) { return (path / "").lexically_normal(); };
  if (!is_model_file(starting_model_path(save_folder))) return false;
  const CheckedFile file(starting_model_path(save_folder));
  if (!file.metadata().contains(kStartNameKey) || tidy(file.metadata().at(kStartNameKey)) != tidy(name)) return false;
  file.verify();
  return true;
} catch (const Error&) {
  return false;  // the run will report the damage, and write it again
}

}  // namespace ds
