#pragma once

#include <filesystem>

#include "common/file.h"
#include "common/options.h"
#include "engine/train/checkpoints.h"

namespace ds {

struct SavedModel {
  std::filesystem::path path;
  std::string origin;                   // "step 5400" or "mean of 5 epochs"
  std::vector<std::string> validation;  // its summary, if there is one
};

// The save folder, held by one process. Its run.json says which run made the files there, so that no other replaces
// them.
class RunFolder {
 public:
  // `identity` is all that decides the run's result. Throws if the folder is in use or holds another run's work.
  // A recorded setting also agrees if it is as `former_wordings` has it.
  RunFolder(std::filesystem::path path, Settings identity, const Warn& warn, const Settings& former_wordings = {});

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path model_path() const { return path_ / "model.safetensors"; }
  std::filesystem::path averaged_path() const { return path_ / "averaged.safetensors"; }
  const Checkpoints& checkpoints() const { return checkpoints_; }
  // What the run ended with; empty until it has.
  const std::vector<SavedModel>& results() const { return results_; }
  // The step of model.safetensors, or 0 if there is none.
  int64_t model_step() const { return model_step_; }

  void save_model(const Model& model, Stream& stream, int64_t step);
  void finish(std::vector<SavedModel> results);
  // Loads each model file into `model` to check it. One that is damaged or missing will be written again.
  void check_models(Model& model, Stream& stream);

 private:
  std::filesystem::path record_path() const { return path_ / "run.json"; }
  void read_record(bool must_be_this_run, const Settings& former_wordings);
  void write_record() const;

  std::filesystem::path path_;
  Settings identity_;
  File lock_;
  Checkpoints checkpoints_;
  int64_t model_step_ = 0;
  std::vector<SavedModel> results_;
};

}  // namespace ds
