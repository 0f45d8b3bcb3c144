#pragma once

#include <span>
#include <vector>

#include "engine/nn/network.h"
#include "engine/runner/shared_batch.h"

namespace ds {

// A global batch's output on the host, in input order. It is the same on any number of ranks.
struct GatheredOutput {
  Shape shape;                   // [utterances, longest output of the global batch, classes]
  std::vector<float> log_probs;  // zero past each utterance's length
  std::vector<int32_t> lengths;
  std::vector<float> losses;  // zero if there were no targets

  // [lengths[i], classes]
  std::span<const float> utterance(size_t i) const {
    return std::span(log_probs).subspan(i * shape[1] * shape[2], lengths[i] * shape[2]);
  }
};

// Every rank calls this with the output for its own share. The shape comes from the input lengths alone, and each
// rank's output is checked against it.
GatheredOutput gather_output(Communicator& ranks, const Network& network, const SharedBatch& batch,
                             const NetworkOutput& mine);

}  // namespace ds
