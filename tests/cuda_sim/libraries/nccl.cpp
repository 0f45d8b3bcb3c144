#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <vector>

#include "tests/cuda_sim/libraries/library_call.h"
#include "tests/cuda_sim/libraries/nccl_stand_ins.h"

namespace ds::sim {
namespace {

struct Signature {
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;

  bool operator==(const Signature&) const = default;
  std::string text() const {
    return fmt::format("{} elements of type {} under operation {}", count, static_cast<int>(type),
                       static_cast<int>(op));
  }
};

struct Contribution {
  uint64_t host_thread = 0;  // 0 until the rank has called
  Fence read;
  std::vector<std::byte> bytes;
};

struct Collective {
  Signature signature;
  int first_rank;
  std::vector<Contribution> ranks;
};

struct Clique {
  int size;
  std::map<int64_t, std::shared_ptr<Collective>> incomplete;  // by their number: some rank has yet to call them
};

// Unlike std::thread::id, never used twice.
uint64_t host_thread() {
  static uint64_t count = 0;
  thread_local const uint64_t id = ++count;
  return id;
}

template <class Use>
void with_type(ncclDataType_t type, const Use& use) {
  switch (type) {
    case ncclFloat32: return use(float{});
    case ncclFloat64: return use(double{});
    case ncclInt32: return use(int32_t{});
    case ncclInt64: return use(int64_t{});
    default: not_imitated("an all-reduce of this type");
  }
}

void reduce(const Collective& collective, void* result) {
  const Signature& signature = collective.signature;
  with_type(signature.type, [&]<class T>(T) {
    T* total = static_cast<T*>(result);
    std::memcpy(total, collective.ranks[0].bytes.data(), signature.count * sizeof(T));
    for (size_t rank = 1; rank < collective.ranks.size(); ++rank) {
      const T* part = reinterpret_cast<const T*>(collective.ranks[rank].bytes.data());
      std::transform(part, part + signature.count, total, total,
                     [&](T a, T b) { return signature.op == ncclSum ? a + b : std::max(a, b); });
    }
  });
}

Obstacle gather(const Collective& collective, int64_t number) {
  for (size_t rank = 0; rank < collective.ranks.size(); ++rank) {
    const Contribution& part = collective.ranks[rank];
    if (part.host_thread == 0) return fmt::format("rank {} has not called all-reduce {}", rank, number);
    if (Obstacle obstacle = part.read.advance()) return obstacle;
  }
  return std::nullopt;
}

}  // namespace
}  // namespace ds::sim

struct ncclComm {
  std::shared_ptr<ds::sim::Clique> clique;
  int rank, device;
  int64_t calls = 0;
  std::shared_ptr<bool> aborted = std::make_shared<bool>(false);  // queued work outlives the communicator
};

namespace ds::sim {
namespace {

// The communicator's next collective, which must match what the other ranks have called.
std::shared_ptr<Collective> join(ncclComm& comm, const Signature& signature) {
  const int64_t number = ++comm.calls;
  std::shared_ptr<Collective>& slot = comm.clique->incomplete[number];
  if (!slot)
    slot = std::make_shared<Collective>(Collective{signature, comm.rank, std::vector<Contribution>(comm.clique->size)});
  std::shared_ptr<Collective> collective = slot;
  if (signature != collective->signature) {
    fault("all-reduce {} is mismatched: rank {} gives {}, but rank {} gave {}", number, comm.rank, signature.text(),
          collective->first_rank, collective->signature.text());
  }
  const auto called_by = [&](uint64_t thread) {
    return std::any_of(collective->ranks.begin(), collective->ranks.end(),
                       [&](const Contribution& part) { return part.host_thread == thread; });
  };
  if (called_by(host_thread())) fault("one host thread calls all-reduce {} for two ranks, which can deadlock", number);
  collective->ranks[comm.rank].host_thread = host_thread();
  if (!called_by(0)) comm.clique->incomplete.erase(number);
  return collective;
}

}  // namespace

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int count, const int* listed) {
  if (count <= 0) return ncclInvalidArgument;
  std::vector<int> devices(count);
  listed != nullptr ? void(std::copy_n(listed, count, devices.begin())) : std::iota(devices.begin(), devices.end(), 0);
  const std::set<int> distinct(devices.begin(), devices.end());
  if (*distinct.begin() < 0 || *distinct.rbegin() >= settings().devices) return ncclInvalidArgument;
  if (distinct.size() != devices.size()) return ncclInvalidUsage;
  const auto clique = std::make_shared<Clique>(Clique{count, {}});
  for (int rank = 0; rank < count; ++rank) comms[rank] = new ncclComm{clique, rank, devices[rank]};
  return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  const Lock lock = lock_machine();
  if (comm->clique->incomplete.contains(comm->calls + 1)) {
    fault("rank {} destroys its communicator, but has not called all-reduce {}", comm->rank, comm->calls + 1);
  }
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  const Lock lock = lock_machine();
  *comm->aborted = true;
  delete comm;
  wake_waiters();
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* send, void* receive, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  const Lock lock = lock_machine();
  Queue& queue = queue_of(stream, __func__);
  LibraryCall::require(__func__, queue.device() == comm->device, "the stream must belong to the communicator's device");
  if (count == 0) return ncclSuccess;  // dropped locally, so it is no barrier
  if (op != ncclSum && op != ncclMax) not_imitated("an all-reduce under this operation");
  size_t bytes = 0;
  with_type(type, [&](auto element) { bytes = count * sizeof element; });
  require_on_device("ncclAllReduce: the send buffer", {send, bytes}, comm->device);
  require_on_device("ncclAllReduce: the receive buffer", {receive, bytes}, comm->device);
  LibraryCall::require(__func__, send == receive || !Range{send, bytes}.overlaps({receive, bytes}),
                       "the buffers must be the same or apart");

  const std::shared_ptr<Collective> collective = join(*comm, {count, type, op});
  Contribution& own = collective->ranks[comm->rank];
  queue.push({__func__, {send}, [collective, &own, first = static_cast<const std::byte*>(send), bytes] {
                own.bytes.assign(first, first + bytes);
              }});
  own.read = queue.end();
  queue.push_gate([collective, aborted = comm->aborted, number = comm->calls] {
    return *aborted ? std::nullopt : gather(*collective, number);
  });
  queue.push({__func__, {receive}, [=, aborted = comm->aborted] {
                *aborted ? void(std::memset(receive, kPoison, bytes)) : reduce(*collective, receive);
              }});
  return ncclSuccess;
}

}  // namespace ds::sim
