#pragma once

#include <filesystem>

#include "common/file.h"
#include "common/options.h"
#include "engine/train/checkpoints.h"

namespace ds {

// The save folder, held by one process. Its run.json says which run made the files there, so that no other replaces
// them.
class RunFolder {
 public:
  // `identity` is all that decides the run's result. Throws if the folder is in use or holds another run's work.
  RunFolder(std::filesystem::path path, Settings identity, const Warn& warn);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const { return path_ / "model.safetensors"; }
  std::filesystem::path averaged_path() const { return path_ / "averaged.safetensors"; }
  const Checkpoints& checkpoints() const { return checkpoints_; }
  bool finished() const { return finished_; }
  // The step of model.safetensors, or 0 if there is none.
  int64_t model_step() const { return model_step_; }

  void save_model(const Model& model, Stream& stream, int64_t step);
  void finish();

 private:
  std::filesystem::path record_path() const { return path_ / "run.json"; }
  void read_record();
  void write_record() const;

  std::filesystem::path path_;
  Settings identity_;
  File lock_;
  Checkpoints checkpoints_;
  int64_t model_step_ = 0;
  bool finished_ = false;
};

}  // namespace ds
