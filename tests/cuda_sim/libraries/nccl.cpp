// Only non-blocking communicators, at their least helpful: a call does nothing until its state is asked for.
#include <algorithm>
#include <cstring>
#include <utility>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/nccl_clique.h"
#include "tests/cuda_sim/libraries/nccl_stand_ins.h"

struct ncclComm {
  std::shared_ptr<ds::sim::Clique> clique;
  int rank, ranks, device;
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
  if (type == ncclFloat16) return 2;
  if (type != ncclFloat32 && type != ncclFloat64) not_imitated("a collective of this type");
  return type == ncclFloat32 ? sizeof(float) : sizeof(double);
}

void require_plain_sum(ncclDataType_t type, ncclRedOp_t op) {
  if (op != ncclSum) not_imitated("a reduction under this operation");
  if (type == ncclFloat16) not_imitated("a sum in 16 bits");
}

// In bytes.
struct Sizes {
  Sizes(const Signature& signature, int ranks)
      : part(signature.count * size_of(signature.type)),
        sent(signature.root == Signature::kScatterSum ? part * ranks : part),
        received(signature.root == Signature::kGather ? part * ranks : part) {}

  size_t part, sent, received;
};

template <class T>
void add(const char* term, size_t count, void* result) {
  const auto* values = reinterpret_cast<const T*>(term);
  auto* total = static_cast<T*>(result);
  std::transform(values, values + count, total, total, std::plus<T>());
}

void write_result(const Collective& collective, int rank, void* result) {
  const auto& [count, type, root] = collective.signature;
  const size_t ranks = collective.ranks.size(), bytes = count * size_of(type);
  const size_t offset = root == Signature::kScatterSum ? rank * bytes : 0;
  const auto from = [&](size_t other) { return collective.ranks[other].bytes.data() + offset; };
  if (root == Signature::kGather) {
    for (size_t other = 0; other < ranks; ++other)
      std::memcpy(static_cast<char*>(result) + other * bytes, from(other), bytes);
    return;
  }
  std::memcpy(result, from(root < 0 ? collective.first_term : root), bytes);
  if (root >= 0) return;
  for (size_t step = ranks - 1; step > 0; --step) {
    const char* term = from((collective.first_term + step) % ranks);
    type == ncclFloat32 ? add<float>(term, count, result) : add<double>(term, count, result);
  }
}

// The smaller buffer must be the rank's own part of the larger.
bool is_in_place(const void* send, const void* receive, const Sizes& sizes, int rank) {
  const auto own_part_of = [&](const void* all, size_t bytes) {
    return static_cast<const char*>(all) + (bytes > sizes.part ? rank * sizes.part : 0);
  };
  return own_part_of(send, sizes.sent) == own_part_of(receive, sizes.received);
}

void require_settled(const char* name, const ncclComm& comm) {
  LibraryCall::require(name, comm.settled, "the communicator's last call must have been polled until it succeeded");
}

void enqueue(const char* name, const void* send, void* receive, const Signature& signature, ncclComm& comm,
             Queue& queue) {
  const Sizes sizes(signature, comm.ranks);
  const std::shared_ptr<Collective> collective = comm.clique->call(comm.rank, ++comm.calls, signature);
  queue.push({name, {send}, [=, rank = comm.rank, weak = std::weak_ptr(comm.clique)] {
                collective->ranks[rank].bytes.assign(static_cast<const char*>(send), sizes.sent);
                if (const std::shared_ptr<Clique> clique = weak.lock()) clique->publish(*collective, rank);
              }});
  collective->ranks[comm.rank].read = queue.end();
  queue.push_gate([=, aborted = comm.aborted] { return *aborted ? std::nullopt : collective->gather(); });
  queue.push({name, {receive}, [=, rank = comm.rank, aborted = comm.aborted] {
                *aborted ? void(std::memset(receive, kPoison, sizes.received))
                         : write_result(*collective, rank, receive);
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
  const Sizes sizes(signature, comm.ranks);
  const Range sent{send, sizes.sent}, received{receive, sizes.received};
  require_on_device(fmt::format("{}: the send buffer", name), sent, comm.device);
  require_on_device(fmt::format("{}: the receive buffer", name), received, comm.device);
  LibraryCall::require(name, is_in_place(send, receive, sizes, comm.rank) || !sent.overlaps(received),
                       "the buffers must be in place or apart");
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
  *comm = new ncclComm{Clique::join(id, ranks, rank, current_device()), rank, ranks, current_device()};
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
  require_plain_sum(type, op);
  return start(__func__, send, receive, {count, type, Signature::kSum}, *comm, stream);
}

ncclResult_t ncclReduceScatter(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  require_plain_sum(type, op);
  return start(__func__, send, receive, {count, type, Signature::kScatterSum}, *comm, stream);
}

ncclResult_t ncclAllGather(const void* send, void* receive, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  return start(__func__, send, receive, {count, type, Signature::kGather}, *comm, stream);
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
