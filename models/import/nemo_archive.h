// A model as NVIDIA's NeMo saves it: a tar archive of model_config.yaml, model_weights.ckpt and a tokenizer.
#pragma once

#include <filesystem>
#include <string>

#include "common/options.h"
#include "engine/io/stored_tensors.h"
#include "models/import/hugging_face_json.h"

namespace ds {

struct NemoArchive {
  // Members are read where they lie, or into memory if the archive is gzipped. Throws, naming the file and the cause.
  static NemoArchive read(const std::filesystem::path& path);

  JsonSettings config;
  StoredTensors tensors;
  std::string tokenizer;  // a SentencePiece model
};

inline bool is_nemo_archive(const std::filesystem::path& path) { return path.extension() == ".nemo"; }

// Throws unless the section's _target_ is of that class.
void require_nemo_class(const JsonSettings& section, const std::string& name);
// `options` gives our option for each of NeMo's keys.
void copy_nemo_settings(const JsonSettings& section, const Settings& options, Settings& settings);

}  // namespace ds
