// run.json: which run a save folder holds, and how far it has come. docs/reference/files.md defines it.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/options.h"
#include "engine/train/run/description.h"

namespace ds {

struct SavedModel {
  std::filesystem::path path;
  std::string origin;                   // "step 5400" or "mean of 5 epochs"
  std::vector<std::string> validation;  // its summary, if there is one
};

struct RunRecord {
  RunIdentity identity;
  std::set<std::string> given;           // the options that its user chose
  std::optional<data::Split> split;      // if the settings did not choose it
  bool has_checkpointed = false;         // whether or not a checkpoint is still there
  std::optional<int64_t> model_step;     // of model.safetensors
  std::vector<SavedModel> results;       // what the run ended with; empty until it has
  std::set<std::string> earlier_models;  // the checksums of model.safetensors when the run's length was changed

  // Takes any format so far. What the migration must work out from the run's `inputs` is right once those are known.
  // Throws LaterFormat for a later format, and another exception for what is no record.
  static RunRecord parse(const std::string& text, const std::filesystem::path& folder, const RunInputs& inputs = {});
  std::string text() const;

  // The options that it took by default. It keeps them, even if a later release has other defaults.
  Settings own_defaults() const;
  // The same of the options that it is scored under.
  Settings own_scoring() const;
};

}  // namespace ds
