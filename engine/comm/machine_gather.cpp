#include "engine/comm/machine_gather.h"

#include <cstring>
#include <thread>

#include "common/stopwatch.h"
#include "engine/comm/process_watch.h"

namespace ds::comm {
namespace {

// Each process gives `own`, and gets as many bytes of each as `sizes` says. Unlike a note, a transfer is seen to
// leave, so no process is kept waiting by one that has gone on to read its data.
std::vector<std::vector<char>> exchange_on_machine(Cluster& cluster, std::span<const char> own,
                                                   const std::vector<size_t>& sizes, double timeout) {
  ProcessLink& link = *cluster.link();
  const std::vector<int> processes = cluster.local_processes();
  const RandomKey key(0);
  const auto sent = std::make_shared<std::vector<char>>(own.begin(), own.end());
  std::vector<SharedBytes> parts(processes.size(), sent);
  for (size_t index = 0; index < processes.size(); ++index) {
    if (processes[index] == cluster.process()) continue;
    parts[index] = std::make_shared<std::vector<char>>(sizes[index]);
    link.start_receive(processes[index], key, {parts[index], 0, sizes[index]});
    link.start_send(processes[index], key, {sent, 0, own.size()});
  }
  const Stopwatch watch;
  while (const std::optional<int> awaited = link.awaited_process()) {
    if (watch.seconds() > timeout) give_up_on_absent(link, *awaited, timeout);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::vector<std::vector<char>> all;
  all.reserve(parts.size());
  for (const SharedBytes& part : parts) all.push_back(std::move(*part));
  return all;
}

}  // namespace

std::vector<std::vector<char>> gather_bytes_on_machine(Cluster& cluster, std::span<const char> own,
                                                       double timeout_seconds) {
  if (cluster.link() == nullptr) return {std::vector(own.begin(), own.end())};
  const size_t own_size = own.size();
  std::vector<size_t> sizes(cluster.local_processes().size(), sizeof own_size);
  const auto headers =
      exchange_on_machine(cluster, {reinterpret_cast<const char*>(&own_size), sizeof own_size}, sizes, timeout_seconds);
  for (size_t index = 0; index < sizes.size(); ++index)
    std::memcpy(&sizes[index], headers[index].data(), sizeof own_size);
  return exchange_on_machine(cluster, own, sizes, timeout_seconds);
}

}  // namespace ds::comm
