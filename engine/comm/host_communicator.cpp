#include "engine/comm/host_communicator.h"

#include <algorithm>
#include <utility>

#include "common/profile.h"
#include "common/stopwatch.h"
#include "engine/comm/sum.h"

namespace ds::comm {
namespace {

char* address_of(const Tensor& tensor) {
  const kernels::Out view = tensor;
  return static_cast<char*>(view.data);
}

}  // namespace

SharedMemory::SharedMemory(Team& team, ProcessLink* link) : tensors(team.seats()), parts(team.seats()) {
  if (link != nullptr) processes.emplace(*link, team);
}

void HostCommunicator::all_reduce(const Tensor& tensor) {
  const profile::Span span("sum over ranks");
  announce(Call::Kind::all_reduce, tensor);
  lend(tensor);
  const Stopwatch watch;
  const Slice slice = slice_of(tensor.size(), seat_, team_.seats());
  if (shared_.processes) {
    char* const outgoing = shared_.outgoing->data();
    sum_in_order(tensor.dtype(), slice, shared_.tensors, {&outgoing, 1});
    across_processes(tensor, [&](auto& all) { all.all_reduce(shared_.outgoing, tensor.dtype(), tensor.size()); });
  } else {
    sum_in_order(tensor.dtype(), slice, shared_.tensors, shared_.tensors);
    team_.meet_without_fail(seat_);
  }
  seconds_waited_ += watch.seconds();
  take_back(tensor);
}

void HostCommunicator::start_all_reduce(const Tensor& tensor) {
  require_usable(Call::Kind::all_reduce, tensor);
  started_.push_back(tensor);
}

void HostCommunicator::finish_all_reduces() {
  for (const Tensor& tensor : std::exchange(started_, {})) all_reduce(tensor);
}

void HostCommunicator::broadcast(const Tensor& tensor) {
  announce(Call::Kind::broadcast, tensor);
  lend(tensor);
  const Stopwatch watch;
  if (shared_.processes) {
    if (rank() == 0) std::copy_n(shared_.tensors[0], tensor.bytes(), shared_.outgoing->data());
    across_processes(tensor, [&](auto& all) { all.broadcast(shared_.outgoing, tensor.bytes()); });
  } else {
    if (seat_ != 0) std::copy_n(shared_.tensors[0], tensor.bytes(), shared_.tensors[seat_]);
    team_.meet_without_fail(seat_);
  }
  seconds_waited_ += watch.seconds();
  take_back(tensor);
}

std::vector<std::string> HostCommunicator::all_gather(std::string_view bytes) {
  const profile::Span span("meet the other ranks");
  return gather(Call::Kind::all_gather, bytes);
}

void HostCommunicator::finish() { gather(Call::Kind::finish, ""); }

std::vector<std::string> HostCommunicator::gather(Call::Kind kind, std::string_view bytes) {
  enter({kind});
  const Stopwatch watch;
  shared_.parts[seat_] = bytes;
  team_.meet(seat_, [&] { shared_.gathered = shared_.parts; });
  if (shared_.processes) {
    if (seat_ == 0) shared_.gathered = shared_.processes->all_gather(shared_.gathered);
    team_.meet(seat_);
  }
  seconds_waited_ += watch.seconds();
  return shared_.gathered;
}

void HostCommunicator::announce(Call::Kind kind, const Tensor& tensor) {
  require_usable(kind, tensor);
  enter({kind, tensor.dtype(), tensor.size()});
}

void HostCommunicator::enter(const Call& call) {
  team_.enter(seat_, call);
  if (seat_ == 0 && shared_.processes) shared_.processes->note(call);
}

void HostCommunicator::require_usable(Call::Kind kind, const Tensor& tensor) const {
  const char* name = kind == Call::Kind::all_reduce ? "all_reduce" : "broadcast";
  if (!tensor.defined()) fail("{} was given an undefined tensor", name);
  require_on(stream_.device(), name, tensor);
  if (tensor.dtype() != DType::f32 && tensor.dtype() != DType::f64) {
    fail("{} takes f32 or f64 values, not {}", name, name_of(tensor.dtype()));
  }
}

void HostCommunicator::lend(const Tensor& tensor) {
  char* values = address_of(tensor);
  if (stream_.device().is_cuda()) {
    if (staged_.size() < tensor.bytes()) staged_.resize(tensor.bytes());
    stream_.download(staged_.data(), values, tensor.bytes());
    stream_.wait();
    values = staged_.data();
  }
  shared_.tensors[seat_] = values;
  const Stopwatch watch;
  team_.meet(seat_, [&] {
    if (shared_.processes && shared_.outgoing->size() < tensor.bytes()) shared_.outgoing->resize(tensor.bytes());
  });
  seconds_waited_ += watch.seconds();
}

void HostCommunicator::across_processes(const Tensor& tensor,
                                        const std::function<void(ProcessCollectives&)>& collective) {
  team_.meet_without_fail(seat_);
  if (seat_ == 0) collective(*shared_.processes);
  team_.meet(seat_);
  std::copy_n(shared_.outgoing->data(), tensor.bytes(), shared_.tensors[seat_]);
}

void HostCommunicator::take_back(const Tensor& tensor) {
  if (stream_.device().is_cuda()) stream_.upload(address_of(tensor), staged_.data(), tensor.bytes());
}

}  // namespace ds::comm
