#pragma once

#include <span>
#include <vector>

#include "engine/model/network.h"
#include "engine/runner/shared_batch.h"

namespace ds {

// What one device's output says of its targets, on the host.
struct HostOutput {
  std::vector<double> losses;  // each utterance's as a batch of its own; zero if there were no targets
  std::vector<float> hits;     // empty if the network gave none
};

HostOutput download_output(Stream& stream, const Network& network, const NetworkOutput& output, const Targets* targets);

// A global batch's output on the host, in input order. It is the same on any number of ranks.
struct GatheredOutput {
  Shape shape;                // [utterances, longest output of the global batch, classes]
  std::vector<float> frames;  // zero past each utterance's length
  std::vector<int32_t> lengths;
};

// Every rank calls this with [output frames, classes] for its own share. The shape comes from the input lengths alone,
// and each rank's output is checked against it.
GatheredOutput gather_output(Communicator& ranks, const Network& network, const SharedBatch& batch, const Var& mine);

}  // namespace ds
