#pragma once

#include <filesystem>

#include "common/file.h"
#include "engine/train/run/description.h"
#include "engine/train/save_folder/checkpoints.h"
#include "engine/train/save_folder/run_record.h"

namespace ds {

// The save folder, held by one process. Its run.json says which run made the files there, so that no other replaces
// them.
class RunFolder {
 public:
  // Throws if the folder is in use or holds another run's work. The same run at another length is no other.
  RunFolder(std::filesystem::path path, const RunDescription& run, const Warn& warn);

  // The record of the run that a folder holds, if it has saved anything. It takes no lock, and changes nothing.
  static std::optional<RunRecord> peek(const std::filesystem::path& path);
  // The same as it is stored, or "".
  static std::string peek_text(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const { return path_ / "model.safetensors"; }
  std::filesystem::path averaged_path() const { return path_ / "averaged.safetensors"; }
  const Checkpoints& checkpoints() const { return checkpoints_; }
  const RunRecord& record() const { return record_; }
  // The steps that the run was to have until now, if this command has changed them.
  std::optional<int64_t> steps_planned_before() const { return steps_planned_before_; }

  // Checks each model file. One that is damaged or missing will be written again. Throws if
  // there is work left to do, and the checkpoints to go on from are gone.
  void check_files(const Model& model);
  void set_checkpointed(bool has_checkpointed);
  void save_model(const Model& model, Stream& stream, int64_t step);
  void finish(std::vector<SavedModel> results);

 private:
  void require_same_run(const RunDescription& run) const;
  void change_length(const RunDescription& run);
  void write_record() const;

  std::filesystem::path path_;
  File lock_;
  Checkpoints checkpoints_;
  RunRecord record_;
  std::optional<int64_t> steps_planned_before_;
};

}  // namespace ds
