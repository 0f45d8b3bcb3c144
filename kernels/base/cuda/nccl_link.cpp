// A non-blocking NCCL communicator, which is the only kind that can be aborted safely.
#include <algorithm>
#include <list>
#include <mutex>
#include <utility>

#include "common/error.h"
#include "kernels/base/cuda/event.h"
#include "kernels/base/cuda/nccl_table.h"
#include "kernels/base/cuda/status.h"
#include "kernels/base/cuda/stream.h"
#include "kernels/base/gpu_link.h"

namespace ds::kernels {
namespace {

using cuda::Event;
using cuda::is_done;
using cuda::nccl;

// Whether the call has ended.
bool check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess && status != ncclInProgress) {
    const std::string_view detail = nccl().ncclGetLastError(nullptr);
    fail("{} failed: {}{}{}", call, nccl().ncclGetErrorString(status), detail.empty() ? "" : ". ", detail);
  }
  return status == ncclSuccess;
}

// Values of 16 bits are only ever moved, so one type serves for both kinds.
ncclDataType_t type_of(const InOut& values) {
  if (is_narrow(values.dtype)) return ncclFloat16;
  return values.dtype == DType::f64 ? ncclFloat64 : ncclFloat32;
}

class NcclLink final : public GpuLink {
 public:
  NcclLink(CudaStream& stream, Await await) : stream_(stream), await_(std::move(await)) {
    stream_.native();
    DS_CUDA(cudaStreamCreateWithFlags, &side_, cudaStreamNonBlocking);
  }

  ~NcclLink() override {
    abort();
    cudaStreamDestroy(side_);
  }

  std::string new_id() override {
    ncclUniqueId id;
    check(nccl().ncclGetUniqueId(&id), "ncclGetUniqueId");
    return {id.internal, sizeof id.internal};
  }

  void connect(const std::string& id_bytes, int rank, int ranks) override {
    ncclUniqueId id{};
    id_bytes.copy(id.internal, sizeof id.internal);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    rank_ = rank;
    ranks_ = ranks;
    stream_.native();
    complete("connecting the GPUs", [&] { return nccl().ncclCommInitRankConfig(&comm_, ranks, id, rank, &config); });
  }

  void disconnect() override {
    stream_.native();
    complete("ncclCommFinalize", [&] { return nccl().ncclCommFinalize(comm_); });
    call("ncclCommDestroy", [&] { return nccl().ncclCommDestroy(std::exchange(comm_, nullptr)); });
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now
  void abort() noexcept override {
    const std::lock_guard lock(mutex_);
    aborted_ = true;
    cudaSetDevice(stream_.device().index());
    if (comm_ != nullptr) nccl().ncclCommAbort(std::exchange(comm_, nullptr));
  }

  void start_all_reduce(const InOut& values) override {
    if (values.size() == 0) return;
    start("ncclAllReduce", [&] {
      return nccl().ncclAllReduce(values.data, values.data, values.size(), type_of(values), ncclSum, comm_, side_);
    });
  }

  void start_broadcast(const InOut& values, int from_rank) override {
    if (values.size() == 0) return;
    start("ncclBroadcast", [&] {
      return nccl().ncclBroadcast(values.data, values.data, values.size(), type_of(values), from_rank, comm_, side_);
    });
  }

  void start_reduce_scatter(const InOut& values) override {
    if (values.size() == 0) return;
    start("ncclReduceScatter", [&] {
      return nccl().ncclReduceScatter(values.data, own_part(values), values.size() / ranks_, type_of(values), ncclSum,
                                      comm_, side_);
    });
  }

  void start_all_gather(const InOut& values) override {
    if (values.size() == 0) return;
    start("ncclAllGather", [&] {
      return nccl().ncclAllGather(own_part(values), values.data, values.size() / ranks_, type_of(values), comm_, side_);
    });
  }

  void finish() override {
    if (!queued_.empty()) queued_.back().ended.hold_back(stream_.native());
  }

  Activity activity() override {
    cudaStream_t native = stream_.native();
    is_settled("a collective");
    recycle();
    if (is_done(cudaStreamQuery(native))) return Activity::idle;
    return !queued_.empty() && queued_.front().reached.happened() ? Activity::communicating : Activity::computing;
  }

 private:
  struct Collective {
    Event reached;  // on the rank's stream
    Event ended;    // on the side stream
  };

  void* own_part(const InOut& values) const {
    return static_cast<char*>(values.data) + values.size() / ranks_ * rank_ * size_of(values.dtype);
  }

  template <class Enqueue>
  void start(const char* name, const Enqueue& enqueue) {
    cudaStream_t native = stream_.native();
    recycle();
    if (spare_.empty()) spare_.emplace_back();
    Collective& collective = spare_.front();
    collective.reached.record(native);
    collective.reached.hold_back(side_);
    complete(name, enqueue);  // only then is it on the stream
    collective.ended.record(side_);
    queued_.splice(queued_.end(), spare_, spare_.begin());
  }

  void recycle() {
    while (!queued_.empty() && queued_.front().ended.happened()) spare_.splice(spare_.end(), queued_, queued_.begin());
  }

  // An abort must not meet a thread that is inside NCCL.
  template <class Function>
  bool call(const char* name, const Function& function) {
    const std::lock_guard lock(mutex_);
    if (aborted_) fail<Aborted>("{} was given up", name);
    return check(function(), name);
  }

  bool is_settled(const char* name) {
    return call(name, [&] {
      ncclResult_t state = ncclSuccess;
      const ncclResult_t status = nccl().ncclCommGetAsyncError(comm_, &state);
      return status != ncclSuccess ? status : state;
    });
  }

  // NCCL takes no other call until this one is settled.
  template <class Function>
  void complete(const char* name, const Function& function) {
    call(name, function);
    await_([&] { return is_settled(name); });
  }

  CudaStream& stream_;
  Await await_;
  int rank_ = 0, ranks_ = 1;
  cudaStream_t side_ = nullptr;
  std::list<Collective> queued_, spare_;

  std::mutex mutex_;
  ncclComm_t comm_ = nullptr;
  bool aborted_ = false;
};

}  // namespace

std::unique_ptr<GpuLink> open_gpu_link(Stream& stream, const GpuLink::Await& await) {
  nccl();  // so that its absence shows at once, and on every rank
  return std::make_unique<NcclLink>(as_cuda(stream), await);
}

}  // namespace ds::kernels
