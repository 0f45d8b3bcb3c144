#pragma once

#include "engine/train/step/step.h"

namespace ds::test {

// A TrainStep that also takes a batch which every rank holds whole.
class WholeBatchStep : public TrainStep {
 public:
  WholeBatchStep(Communicator& ranks, Model& model, const StepOptions& options)
      : TrainStep(ranks, model, options), sharers_(ranks) {}

  using TrainStep::operator();
  StepResult operator()(const data::Batch& batch, double lr, RandomKey key) {
    const SharedBatch shared = share_batch(sharers_, batch);
    return (*this)({&shared, 1}, lr, key);
  }

 private:
  Communicator& sharers_;
};

}  // namespace ds::test
