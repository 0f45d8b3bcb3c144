#pragma once

#include "engine/model/model.h"
#include "engine/runner/shared_batch.h"

namespace ds::cli {

// The forward pass and the model's own search, gathered from all ranks. A greedy attention decoder with random weights
// could stop anywhere, so it gives each utterance as many symbols as the batch's longest target has.
void infer_text(Communicator& ranks, const Model& model, const SharedBatch& batch);
// The same for who talks in each frame.
void infer_speakers(Communicator& ranks, const Model& model, const SharedBatch& batch);

}  // namespace ds::cli
