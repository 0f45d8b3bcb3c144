#pragma once

#include <filesystem>

namespace ds::cli {

// --model-path: a second place for a run's best model.
class ModelCopy {
 public:
  // Adds the path to the command's outputs. The run's model, or one that it had before it was extended, may be
  // replaced. With no steps left, another file there is no reason to fail: it is most likely a later run's model, and
  // is kept.
  ModelCopy(std::filesystem::path path, const std::filesystem::path& save_folder, bool has_no_steps_left);

  // Does nothing while the run has no model.
  void update() const;

 private:
  std::filesystem::path path_, source_;
  bool keeps_another_ = false;
};

}  // namespace ds::cli
