#pragma once

#include <string>
#include <vector>

#include "engine/infer/model.h"
#include "engine/runner/gather.h"

namespace ds {

struct Recognition {
  std::string text;
  int32_t frames = 0, blank_frames = 0;  // of the network's output
  bool finite = true;                    // whether that output is
  float loss = 0;                        // only with targets
};

// Every rank calls these together and gets the result for the whole batch. `targets` are of its own share, or null.
GatheredOutput infer(Communicator& ranks, const Model& model, const SharedBatch& batch,
                     const Targets* targets = nullptr);
std::vector<Recognition> recognize(Communicator& ranks, const Model& model, const SharedBatch& batch,
                                   const Targets* targets = nullptr);

// On one device.
std::vector<Recognition> recognize(Stream& stream, const Model& model, const data::Batch& batch);

}  // namespace ds
