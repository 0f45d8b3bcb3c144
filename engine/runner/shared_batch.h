#pragma once

#include <vector>

#include "data/batching/batch.h"
#include "engine/comm/communicator.h"

namespace ds {

// A global batch as one rank sees it.
struct SharedBatch {
  data::Batch whole;        // the same on every rank: all utterances in input order, without features
  std::vector<int> owners;  // the rank that holds each of them
  data::Batch mine;         // this rank's, in the same order; there may be none
  std::shared_ptr<const kernels::Prefetched> prefetched;  // its features, if they are on their way to the device
};

// Deals out a batch that every rank already holds whole.
SharedBatch share_batch(const Communicator& ranks, const data::Batch& batch);

}  // namespace ds
