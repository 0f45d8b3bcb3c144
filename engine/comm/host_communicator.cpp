#include "engine/comm/host_communicator.h"

#include <algorithm>
#include <utility>

#include "common/profile.h"
#include "common/stopwatch.h"

namespace ds::comm {
namespace {

char* address_of(const Tensor& tensor) {
  const kernels::Out view = tensor;
  return static_cast<char*>(view.data);
}

Slice whole_of(const Tensor& tensor) { return {0, static_cast<size_t>(tensor.size())}; }

void copy_slice(DType type, Slice slice, const char* from, char* to) {
  const size_t offset = slice.first * size_of(type);
  std::copy_n(from + offset, slice.count * size_of(type), to + offset);
}

}  // namespace

SharedMemory::SharedMemory(Team& team, ProcessLink* link) : tensors(team.seats()), parts(team.seats()) {
  if (link != nullptr) processes.emplace(*link, team);
}

void HostCommunicator::all_reduce(const Tensor& tensor) { sum(Call::Kind::all_reduce, tensor); }

void HostCommunicator::sum(Call::Kind kind, const Tensor& tensor) {
  const profile::Span span("sum over ranks");
  announce(kind, tensor);
  lend(tensor);
  const Stopwatch watch;
  const bool scatters = kind == Call::Kind::reduce_scatter;
  const Slice slice = slice_of(tensor.size(), seat_, team_.seats());
  if (shared_.processes) {
    char* const outgoing = shared_.outgoing->data();
    sum_in_order(tensor.dtype(), slice, shared_.tensors, {&outgoing, 1});
    across_processes(tensor, scatters ? own_part(tensor) : whole_of(tensor), [&](ProcessCollectives& all) {
      scatters ? all.reduce_scatter(shared_.outgoing, tensor.dtype(), tensor.size())
               : all.all_reduce(shared_.outgoing, tensor.dtype(), tensor.size());
    });
  } else {
    scatters ? sum_in_order(tensor.dtype(), own_part(tensor), shared_.tensors, {&shared_.tensors[seat_], 1})
             : sum_in_order(tensor.dtype(), slice, shared_.tensors, shared_.tensors);
    team_.meet_without_fail(seat_);
  }
  seconds_waited_ += watch.seconds();
  take_back(tensor);
}

void HostCommunicator::start_all_reduce(const Tensor& tensor) { start_sum(Call::Kind::all_reduce, tensor); }

void HostCommunicator::start_reduce_scatter(const Tensor& tensor) { start_sum(Call::Kind::reduce_scatter, tensor); }

void HostCommunicator::start_sum(Call::Kind kind, const Tensor& tensor) {
  require_usable(kind, tensor);
  started_.emplace_back(kind, tensor);
}

void HostCommunicator::finish_all_reduces() {
  for (const auto& [kind, tensor] : std::exchange(started_, {})) sum(kind, tensor);
}

void HostCommunicator::all_gather_parts(const Tensor& tensor) {
  const profile::Span span("gather from ranks");
  announce(Call::Kind::all_gather_parts, tensor);
  lend(tensor);
  const Stopwatch watch;
  const char* const own = shared_.tensors[seat_];
  if (shared_.processes) {
    copy_slice(tensor.dtype(), own_part(tensor), own, shared_.outgoing->data());
    across_processes(tensor, whole_of(tensor), [&](ProcessCollectives& all) {
      all.all_gather_parts(shared_.outgoing, tensor.dtype(), tensor.size());
    });
  } else {
    for (char* other : shared_.tensors) {
      if (other != own) copy_slice(tensor.dtype(), own_part(tensor), own, other);
    }
    team_.meet_without_fail(seat_);
  }
  seconds_waited_ += watch.seconds();
  take_back(tensor);
}

Slice HostCommunicator::own_part(const Tensor& tensor) const {
  const FlatRange part = part_of_rank(tensor.size(), rank(), size());
  return {static_cast<size_t>(part.first), static_cast<size_t>(part.count)};
}

void HostCommunicator::broadcast(const Tensor& tensor) {
  announce(Call::Kind::broadcast, tensor);
  lend(tensor);
  const Stopwatch watch;
  if (shared_.processes) {
    if (rank() == 0) std::copy_n(shared_.tensors[0], tensor.bytes(), shared_.outgoing->data());
    across_processes(tensor, whole_of(tensor), [&](auto& all) { all.broadcast(shared_.outgoing, tensor.bytes()); });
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
  const char* name = collective_name(kind);
  if (!tensor.defined()) fail("{} was given an undefined tensor", name);
  require_on(stream_.device(), name, tensor);
  if (kind == Call::Kind::all_gather_parts && is_narrow(tensor.dtype())) return;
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

void HostCommunicator::across_processes(const Tensor& tensor, Slice wanted,
                                        const std::function<void(ProcessCollectives&)>& collective) {
  team_.meet_without_fail(seat_);
  if (seat_ == 0) collective(*shared_.processes);
  team_.meet(seat_);
  copy_slice(tensor.dtype(), wanted, shared_.outgoing->data(), shared_.tensors[seat_]);
}

void HostCommunicator::take_back(const Tensor& tensor) {
  if (stream_.device().is_cuda()) stream_.upload(address_of(tensor), staged_.data(), tensor.bytes());
}

}  // namespace ds::comm
