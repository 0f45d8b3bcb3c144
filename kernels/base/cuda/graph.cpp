// A Graph by stream capture. The mode is thread-local, so that other threads may allocate and wait meanwhile.
#include <memory>
#include <utility>

#include "common/error.h"
#include "kernels/base/cuda/capture_lock.h"
#include "kernels/base/cuda/status.h"
#include "kernels/base/cuda/stream.h"
#include "kernels/base/graph_memory.h"
#include "kernels/base/kernel.h"

namespace ds::kernels {

class CudaStream::CudaGraph final : public Graph {
 public:
  explicit CudaGraph(CudaStream& stream) : stream_(stream), memory_(stream.pool()) {}
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  // A launch that is still queued runs to its end, and the next user of its buffers queues behind it.
  ~CudaGraph() override {
    cudaSetDevice(stream_.device().index());
    if (executable_ != nullptr) cudaGraphExecDestroy(executable_);
  }

  void rehearse(const Work& work) override {
    const Detour detour(*this, memory_.for_rehearsal());
    work();
  }

  // An error that is the work's own comes again when the caller runs it uncaptured.
  bool capture(const Work& work) override try {
    std::shared_ptr<MemoryPool> buffers = memory_.set_aside();
    const Recording recording = record(work, *buffers);
    cudaGraphExec_t executable = nullptr;
    DS_CUDA(cudaGraphInstantiate, &executable, recording.get(), 0);
    executable_ = executable;
    buffers_ = std::move(buffers);
    return true;
  } catch (const Error& error) {
    stream_.note_slow_path(std::string("decoding steps are not CUDA graphs: ") + error.what());
    cudaGetLastError();
    return false;
  }

  void launch() override {
    const KernelSpan span(stream_, "Graph");
    DS_CUDA(cudaGraphLaunch, executable_, stream_.native());
  }

 private:
  using Recording = std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)>;

  // While it lives, the stream's buffers and tables are the graph's.
  class Detour {
   public:
    Detour(CudaGraph& graph, MemoryPool& buffers, bool capturing = false) : stream_(graph.stream_) {
      if (stream_.graph_tables_ != nullptr) fail("one CUDA graph cannot be made inside another");
      stream_.allocate_from(&buffers);
      stream_.graph_tables_ = &graph.tables_;
      stream_.capturing_ = capturing;
    }
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour() {
      stream_.allocate_from(nullptr);
      stream_.graph_tables_ = nullptr;
      stream_.capturing_ = false;
    }

   private:
    CudaStream& stream_;
  };

  Recording record(const Work& work, MemoryPool& buffers) {
    const auto lock = cuda::capture_lock(stream_.device().index());
    const Detour detour(*this, buffers, /*capturing=*/true);
    cudaStream_t native = stream_.native();
    DS_CUDA(cudaStreamBeginCapture, native, cudaStreamCaptureModeThreadLocal);
    cudaGraph_t graph = nullptr;
    try {
      work();
    } catch (...) {
      // The stream is of no use until its capture has ended.
      if (cudaStreamEndCapture(native, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    DS_CUDA(cudaStreamEndCapture, native, &graph);
    return {graph, cudaGraphDestroy};
  }

  CudaStream& stream_;
  GraphMemory memory_;
  Tables tables_;
  std::shared_ptr<MemoryPool> buffers_;
  cudaGraphExec_t executable_ = nullptr;
};

std::unique_ptr<Graph> CudaStream::make_graph() { return has_graphs() ? std::make_unique<CudaGraph>(*this) : nullptr; }

}  // namespace ds::kernels
