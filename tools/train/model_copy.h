#pragma once

#include <filesystem>

namespace ds::cli {

// --model-path: a second place for a run's best model.
class ModelCopy {
 public:
  // Throws if a file is there that this run may not have written, since it could be the model meant to be fine-tuned.
  ModelCopy(std::filesystem::path path, const std::filesystem::path& save_folder);

  // Does nothing while the run has no model.
  void update() const;

 private:
  std::filesystem::path path_, source_;
};

}  // namespace ds::cli
