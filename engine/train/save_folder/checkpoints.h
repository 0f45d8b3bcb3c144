#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "engine/model/checked_file.h"
#include "engine/model/model.h"
#include "engine/optim/moments.h"
#include "engine/train/save_folder/state.h"

namespace ds {

// What a checkpoint has beside its model.
struct TrainingProgress {
  TrainState state;
  StoredMoments moments;
};

// The checkpoint-STEP.safetensors files of a folder. Each is a model file that also holds the optimiser and the state.
class Checkpoints {
 public:
  Checkpoints(std::filesystem::path folder, Warn warn) : folder_(std::move(folder)), warn_(std::move(warn)) {}

  // Newest first.
  std::vector<int64_t> steps() const;
  std::filesystem::path path(int64_t step) const;

  // Frozen weights that `base` holds are left out. It may be null.
  void save(Stream& stream, const Model& model, const StoredMoments& moments, const TrainState& state,
            const CheckedFile* base) const;
  // Loads the trained weights and the statistics, and gives so many moments. A damaged file is reported and renamed,
  // changes nothing and gives nothing.
  std::optional<TrainingProgress> load(int64_t step, Stream& stream, Model& model, size_t moments) const;
  // From the newest header that can be read. The rest of that file may yet prove damaged.
  std::optional<TrainState> peek_at_newest() const;
  // Sets the model to the mean of the sound ones among `steps`, and returns how many those were.
  int load_mean(const std::vector<int64_t>& steps, Stream& stream, Model& model) const;
  void remove(int64_t step) const;
  // What a save leaves behind when the process is killed in the middle of it.
  void remove_unfinished() const;

  // Calls `read`. If that finds the file damaged, reports it, renames it and returns false.
  bool unless_damaged(const std::filesystem::path& file, const std::function<void()>& read) const;

 private:
  struct Contents {
    TrainState state;
    StoredTensors tensors;
  };

  std::optional<Contents> open(int64_t step, const Model& model, size_t moments) const;

  std::filesystem::path folder_;
  Warn warn_;
};

}  // namespace ds
