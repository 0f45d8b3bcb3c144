#include "engine/comm/nccl_communicator.h"

#include <algorithm>
#include <set>

#include "common/stopwatch.h"

namespace ds::comm {
namespace {

constexpr std::chrono::milliseconds kWatchInterval{40};
// NCCL takes many seconds to connect a large run, whatever the timeout for a step.
constexpr double kLeastSecondsToConnect = 120;
constexpr const char* kAdvice = "NCCL_DEBUG=INFO shows what NCCL is doing.";

}  // namespace

bool each_rank_has_its_own_gpu(Communicator& host) {
  const Device device = host.stream().device();
  const std::vector<std::string> gpus = host.all_gather(device.is_cuda() ? kernels::gpu_identity(device) : "");
  const std::set<std::string> distinct(gpus.begin(), gpus.end());
  return distinct.size() == gpus.size() && !distinct.contains("");
}

NcclCommunicator::NcclCommunicator(HostCommunicator& host)
    : host_(host),
      team_(host.team()),
      link_(kernels::open_gpu_link(host.stream(), [this](const auto& done) { await_nccl(done); })),
      watchdog_([this](const std::stop_token& stop) { abort_when_abandoned(stop); }) {}

void NcclCommunicator::connect() { link_->connect(all_gather(rank() == 0 ? link_->new_id() : "")[0], rank(), size()); }

void NcclCommunicator::disconnect() { link_->disconnect(); }

void NcclCommunicator::all_reduce(const Tensor& tensor) {
  enqueue(Call::Kind::all_reduce, tensor);
  link_->finish();
}

void NcclCommunicator::start_all_reduce(const Tensor& tensor) {
  started_.push_back(tensor);
  enqueue(Call::Kind::all_reduce, tensor);
}

void NcclCommunicator::start_reduce_scatter(const Tensor& tensor) {
  started_.push_back(tensor);
  enqueue(Call::Kind::reduce_scatter, tensor);
}

void NcclCommunicator::finish_all_reduces() {
  link_->finish();
  started_.clear();
}

void NcclCommunicator::all_gather_parts(const Tensor& tensor) {
  enqueue(Call::Kind::all_gather_parts, tensor);
  link_->finish();
}

void NcclCommunicator::broadcast(const Tensor& tensor) {
  enqueue(Call::Kind::broadcast, tensor);
  link_->finish();
}

// A collective spins on its GPU until all ranks have enqueued it, and allocating, freeing or loading a kernel may wait
// for every GPU of the process. A rank that did so before it had enqueued would wait for itself. One that did so after
// would hold the driver's lock against those that had not. So between the two meetings ranks do nothing but enqueue.
// NCCL_LAUNCH_MODE=GROUP has such a barrier too, but an abort does not end it.
void NcclCommunicator::enqueue(Call::Kind kind, const Tensor& tensor) {
  host_.announce(kind, tensor);
  meet_ranks_of_process();
  start_on_link(kind, tensor);
  team_.enter(host_.seat(), {Call::Kind::enqueued});  // a rank that never gets here is then named as stalled
  meet_ranks_of_process();
}

void NcclCommunicator::start_on_link(Call::Kind kind, const Tensor& tensor) {
  if (kind == Call::Kind::all_reduce) return link_->start_all_reduce(tensor);
  if (kind == Call::Kind::broadcast) return link_->start_broadcast(tensor, 0);
  // NCCL takes only equal parts, so what the last rank has beyond its own travels apart.
  const int64_t spare = tensor.size() % size();
  const Tensor equal_parts = tensor.slice(0, {tensor.size() - spare}), rest = tensor.slice(equal_parts.size(), {spare});
  if (kind == Call::Kind::reduce_scatter) {
    link_->start_reduce_scatter(equal_parts);
    link_->start_all_reduce(rest);
  } else {
    link_->start_all_gather(equal_parts);
    link_->start_broadcast(rest, size() - 1);
  }
}

void NcclCommunicator::meet_ranks_of_process() {
  const Stopwatch watch;
  team_.meet(host_.seat());
  seconds_waited_ += watch.seconds();
}

void NcclCommunicator::wait() {
  using Activity = kernels::GpuLink::Activity;
  Stopwatch watch;
  team_.poll(host_.seat(), [&](double seconds) {
    const Activity activity = link_->activity();
    const double lap = watch.lap();
    if (activity == Activity::communicating) seconds_waited_ += lap;
    if (activity == Activity::computing && seconds > team_.timeout()) {
      fail("its GPU has not finished its own work in {} s", team_.timeout());
    }
    if (activity == Activity::communicating && seconds > team_.last_resort()) {
      fail("a collective that every rank has called has not finished in {} s. {}", team_.timeout(), kAdvice);
    }
    return activity == Activity::idle;
  });
  team_.throw_if_abandoned();  // an aborted collective ends too, but leaves nonsense
  stream().wait();
}

void NcclCommunicator::await_nccl(const std::function<bool()>& done) {
  const double limit = std::max(team_.last_resort(), kLeastSecondsToConnect);
  team_.poll(host_.seat(), [&](double seconds) {
    if (seconds > limit) fail("NCCL has not reached the other ranks in {} s. {}", limit, kAdvice);
    return done();
  });
}

void NcclCommunicator::abort_when_abandoned(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopped;
  while (!stop.stop_requested()) {
    if (stopped.wait_for(lock, stop, kWatchInterval, [&] { return team_.abandoned(); })) return link_->abort();
  }
}

}  // namespace ds::comm
