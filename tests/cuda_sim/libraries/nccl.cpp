// Only non-blocking communicators, at their least helpful: a call does nothing until its state is asked for.
#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/nccl_clique.h"
#include "tests/cuda_sim/libraries/nccl_stand_ins.h"

struct ncclComm {
  std::shared_ptr<ds::sim::Clique> clique;
  int rank, device;
  bool settled = false;  // whether its last call has been seen to succeed
  std::function<void()> unfinished_call;
  int64_t calls = 0;
  void* buffers = nullptr;
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);  // queued work outlives the communicator
};

namespace ds::sim {
namespace {

constexpr size_t kChannelBytes = size_t{32} << 20;

void allocate_buffers(ncclComm& comm) {
  if (comm.buffers != nullptr) return;
  ++tally().device_allocations;
  comm.buffers = allocate_device(comm.device, kChannelBytes);
  if (comm.buffers == nullptr) fault("device {} has no memory left for NCCL's buffers", comm.device);
}

void release(ncclComm_t comm) {
  if (comm->buffers != nullptr) free_after_queued_work(comm->buffers);
  delete comm;
}

size_t size_of(ncclDataType_t type) {
  if (type != ncclFloat32 && type != ncclFloat64) not_imitated("a collective of this type");
  return type == ncclFloat32 ? sizeof(float) : sizeof(double);
}

template <class T>
void add(const std::string& part, void* result) {
  const auto* values = reinterpret_cast<const T*>(part.data());
  auto* total = static_cast<T*>(result);
  const size_t count = part.size() / sizeof(T);
  std::transform(values, values + count, total, total, std::plus<T>());
}

void write_result(const Collective& collective, void* result) {
  const auto& [count, type, root] = collective.signature;
  const std::string& first = collective.ranks[root == Signature::kSum ? collective.first_term : root].bytes;
  std::memcpy(result, first.data(), first.size());
  if (root != Signature::kSum) return;
  const size_t ranks = collective.ranks.size();
  for (size_t step = ranks - 1; step > 0; --step) {
    const std::string& part = collective.ranks[(collective.first_term + step) % ranks].bytes;
    type == ncclFloat32 ? add<float>(part, result) : add<double>(part, result);
  }
}

void require_settled(const char* name, const ncclComm& comm) {
  LibraryCall::require(name, comm.settled, "the communicator's last call must have been polled until it succeeded");
}

void enqueue(const char* name, const void* send, void* receive, const Signature& signature, ncclComm& comm,
             Queue& queue) {
  const size_t bytes = signature.count * size_of(signature.type);
  const std::shared_ptr<Collective> collective = comm.clique->call(comm.rank, ++comm.calls, signature);
  queue.push({name, {send}, [=, rank = comm.rank, weak = std::weak_ptr(comm.clique)] {
                collective->ranks[rank].bytes.assign(static_cast<const char*>(send), bytes);
                if (const std::shared_ptr<Clique> clique = weak.lock()) clique->publish(*collective, rank);
              }});
  collective->ranks[comm.rank].read = queue.end();
  queue.push_gate([=, aborted = comm.aborted] { return *aborted ? std::nullopt : collective->gather(); });
  queue.push({name, {receive}, [=, aborted = comm.aborted] {
                *aborted ? void(std::memset(receive, kPoison, bytes)) : write_result(*collective, receive);
              }});
}

ncclResult_t start(const char* name, const void* send, void* receive, const Signature& signature, ncclComm& comm,
                   cudaStream_t stream) {
  if (settings().before_collective) settings().before_collective(comm.rank);
  const Lock lock = lock_machine();
  require_settled(name, comm);
  LibraryCall::require(name, queue_of(stream, name).device() == comm.device,
                       "the stream must belong to the communicator's device");
  if (signature.count == 0) return ncclSuccess;  // dropped locally, so it is no barrier
  const size_t bytes = signature.count * size_of(signature.type);
  require_on_device(fmt::format("{}: the send buffer", name), {send, bytes}, comm.device);
  require_on_device(fmt::format("{}: the receive buffer", name), {receive, bytes}, comm.device);
  LibraryCall::require(name, send == receive || !Range{send, bytes}.overlaps({receive, bytes}),
                       "the buffers must be the same or apart");
  allocate_buffers(comm);
  comm.settled = false;
  comm.unfinished_call = [=, &comm] { enqueue(name, send, receive, signature, comm, queue_of(stream, name)); };
  return ncclInProgress;
}

}  // namespace

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclInvalidUsage ? "invalid usage" : "invalid argument";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return ""; }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = Clique::new_id();
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
  const Lock lock = lock_machine();
  if (config == nullptr || config->blocking != 0) not_imitated("a blocking communicator");
  if (rank < 0 || rank >= ranks) return ncclInvalidArgument;
  *comm = new ncclComm{Clique::join(id, ranks, rank, current_device()), rank, current_device()};
  if (!is_left_on("NCCL_RUNTIME_CONNECT")) allocate_buffers(**comm);
  return ncclInProgress;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const Lock lock = lock_machine();
  if (comm->unfinished_call) std::exchange(comm->unfinished_call, nullptr)();
  *state = comm->clique->state();
  comm->settled = *state == ncclSuccess;
  return ncclSuccess;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  const Lock lock = lock_machine();
  require_settled(__func__, *comm);
  comm->settled = false;
  return ncclInProgress;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const Lock lock = lock_machine();
  require_settled(__func__, *comm);
  if (comm->clique->was_called(comm->calls + 1)) {
    fault("rank {} destroys its communicator, but has not called collective {}", comm->rank, comm->calls + 1);
  }
  release(comm);
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const Lock lock = lock_machine();
  *comm->aborted = true;
  comm->clique->abort();
  release(comm);
  wake_waiters();
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  if (op != ncclSum) not_imitated("an all-reduce under this operation");
  return start(__func__, send, receive, {count, type, Signature::kSum}, *comm, stream);
}

ncclResult_t ncclBroadcast(const void* send, void* receive, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  return start(__func__, send, receive, {count, type, root}, *comm, stream);
}

}  // namespace ds::sim

// Takes the place of kernels/base/cuda/nccl_table_loader.cpp.
const ds::kernels::cuda::NcclTable& ds::kernels::cuda::nccl() {
#define DS_IMITATED(name) &sim::name,
  static constexpr NcclTable kTable{DS_NCCL_FUNCTIONS(DS_IMITATED)};
  return kTable;
}
