#pragma once

#include <filesystem>

#include "common/file.h"
#include "common/options.h"
#include "engine/infer/model.h"

namespace ds {

// The save folder, held by one process. Its run.json says which run made the model there, so that no other replaces it.
class RunFolder {
 public:
  // `identity` is all that decides the run's result. Throws if the folder is in use or holds another run's model.
  RunFolder(std::filesystem::path path, Settings identity);

  std::filesystem::path model_path() const { return path_ / "model.safetensors"; }
  std::filesystem::path metrics_path() const { return path_ / "metrics.jsonl"; }
  bool finished() const { return finished_; }
  // The step of the model in the folder, or 0 if there is none.
  int64_t model_step() const { return model_step_; }

  // A run that starts over passes through the same models again. The later one in the folder is kept meanwhile, and
  // this returns false.
  bool save(const Model& model, Stream& stream, int64_t step);
  void finish();

 private:
  std::filesystem::path record_path() const { return path_ / "run.json"; }
  void read_record();
  void write_record() const;

  std::filesystem::path path_;
  Settings identity_;
  File lock_;
  int64_t model_step_ = 0;
  bool finished_ = false;
};

}  // namespace ds
