// run.json: which run a save folder holds, and how far it has come. docs/model-file.md defines it.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds {

struct SavedModel {
  std::filesystem::path path;
  std::string origin;                   // "step 5400" or "mean of 5 epochs"
  std::vector<std::string> validation;  // its summary, if there is one
};

// The setting that holds the record's format when the run began. A run of format 1 keeps that release's way to hold
// rows out and to score them, since its validations must stay comparable.
constexpr const char* kBegunInFormat = "begun in format";
constexpr int kRecordFormat = 2;

struct RunRecord {
  Settings settings;                     // options, and hashes of the data
  std::set<std::string> given;           // the options that its user chose
  bool has_checkpointed = false;         // whether or not a checkpoint is still there
  std::optional<int64_t> model_step;     // of model.safetensors
  std::vector<SavedModel> results;       // what the run ended with; empty until it has
  std::set<std::string> earlier_models;  // the checksums of model.safetensors when the run's length was changed

  // Takes any format so far. Throws LaterFormat for a later one, and another exception for what is no record.
  static RunRecord parse(const std::string& text, const std::filesystem::path& folder);
  std::string text() const;

  // The options that it took by default. It keeps them, even if a later release has other defaults.
  Settings own_defaults() const;
};

}  // namespace ds
