#include "tests/cuda_sim/machine/graphs.h"

#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "tests/cuda_sim/machine/driver_waits.h"

struct CUgraph_st {
  int device;
  std::vector<ds::sim::Work> nodes;
};

struct CUgraphExec_st {
  CUgraph_st graph;
};

namespace ds::sim {
namespace {

struct Capture {
  std::thread::id thread;
  CUgraph_st graph;
};

std::map<const Queue*, Capture>& captures() { return immortal<std::map<const Queue*, Capture>>(); }

}  // namespace

bool is_captured(const Queue& queue) { return captures().contains(&queue); }

void add_to_capture(const Queue& queue, Work work) {
  work.name += " in a graph";
  captures().at(&queue).graph.nodes.push_back(std::move(work));
}

void refuse_in_own_capture(std::string_view call) {
  for (const auto& [queue, capture] : captures()) {
    if (capture.thread == std::this_thread::get_id()) fault("{} is called by a thread that is capturing a graph", call);
  }
}

void refuse_if_captured(const Queue& queue, std::string_view call) {
  if (is_captured(queue)) fault("{} is called on a stream that is being captured", call);
}

void refuse_beside_any_capture(std::string_view call) {
  refuse_in_own_capture(call);
  for (const auto& [queue, capture] : captures()) {
    if (queue->device() == current_device())
      fault("{} waits for device {} while another thread captures one of its streams", call, current_device());
  }
}

}  // namespace ds::sim

using namespace ds::sim;  // the definitions below must be global

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names are not in our style

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const Lock lock = lock_machine();
  if (mode != cudaStreamCaptureModeThreadLocal) not_imitated("a capture that is not thread-local");
  const Queue& queue = local_queue_of(stream, __func__);
  refuse_if_captured(queue, __func__);
  captures()[&queue] = {std::this_thread::get_id(), {queue.device(), {}}};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const Lock lock = lock_machine();
  auto capture = captures().extract(&queue_of(stream, __func__));
  if (!capture || capture.mapped().thread != std::this_thread::get_id())
    fault("cudaStreamEndCapture is called on a stream that this thread is not capturing");
  *graph = new CUgraph_st(std::move(capture.mapped().graph));
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const Lock lock = lock_machine();
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  const Lock lock = lock_machine();
  if (flags != 0) not_imitated("a flag of cudaGraphInstantiate");
  driver_may_wait(__func__);
  refuse_in_own_capture(__func__);
  if (!settings().graphs_fit) return cudaErrorMemoryAllocation;
  ++tally().graphs_made;
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

// Launches that are queued still run.
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  const Lock lock = lock_machine();
  driver_may_wait(__func__);
  delete executable;
  return cudaSuccess;
}

// No address is ever used twice, so work that holds a stale one faults, whatever has been allocated since.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const Lock lock = lock_machine();
  Queue& queue = local_queue_of(stream, __func__);
  driver_may_wait(__func__);
  refuse_if_captured(queue, __func__);
  if (queue.device() != executable->graph.device)
    fault("a graph of device {} is launched on device {}", executable->graph.device, queue.device());
  ++tally().graph_launches;
  for (const Work& node : executable->graph.nodes) queue.push(node);
  if (settings().defect == Defect::stale_graphs) executable->graph.nodes.clear();
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
