// Stream capture in thread-local mode, and the graphs that it makes. A graph repeats its work with the arguments that
// it was captured with. What CUDA refuses during a capture is a finding.
#pragma once

#include <string_view>

#include "tests/cuda_sim/machine/streams.h"

namespace ds::sim {

bool is_captured(const Queue& queue);
// For a queue that is: the work goes into the graph, and does not run.
void add_to_capture(const Queue& queue, Work work);

// Each faults, naming the call, if a capture forbids it.
// For a call that allocates, frees or waits. Only the thread that captures may not make it.
void refuse_in_own_capture(std::string_view call);
// For a call that waits for a stream or marks a place in it. No thread may make it on a captured one.
void refuse_if_captured(const Queue& queue, std::string_view call);
// For a call that waits for the whole of the current device. No thread may make it while any of its streams is
// captured.
void refuse_beside_any_capture(std::string_view call);

}  // namespace ds::sim
