#pragma once

#include <memory>
#include <string>

#include "engine/model/model.h"

namespace ds {

struct OpenOptions {
  // What the user says of another system's checkpoint: options of its architecture and features, and where its side
  // files are. Other names are passed over, and a model file of ours needs none.
  Settings given;
  // Hears what had to be assumed. It may be empty.
  Warn warn;
  Precision precision = Precision::fp32;
};

// As OpenOptions::given, for a --model-conf that may be empty.
inline Settings side_files(const std::string& model_conf) {
  return model_conf.empty() ? Settings() : Settings{{"model-conf", model_conf}};
}

// Anything that --model-path or --finetune-from takes: a model file, one of our checkpoints, another system's, or
// an hf: location.
// Throws, naming the file and the cause.
std::unique_ptr<Model> open_model(const std::string& location, Stream& stream, const OpenOptions& options = {});

}  // namespace ds
