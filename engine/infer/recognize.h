#pragma once

#include <string>
#include <vector>

#include "engine/infer/model.h"

namespace ds {

struct Recognition {
  std::string text;
  int32_t frames = 0, blank_frames = 0;  // of the network's output
  float loss = 0;                        // only with targets
};

// Decodes each utterance of the batch greedily. `targets` may be null.
std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch,
                                   const Targets* targets = nullptr);

}  // namespace ds
