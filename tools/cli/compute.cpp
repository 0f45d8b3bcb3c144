#include "tools/cli/compute.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "common/strings.h"
#include "engine/runner/agreement.h"
#include "tools/cli/console.h"
#include "tools/cli/host.h"

namespace ds::cli {
namespace {

constexpr size_t kMostRanks = 256;

Device parse_device(std::string_view text) {
  const std::string_view kind = text.substr(0, text.find(':'));
  int index = 0;
  bool valid = kind == "cpu" || kind == "cuda";
  if (kind.size() < text.size()) {
    const auto result = std::from_chars(text.data() + kind.size() + 1, text.data() + text.size(), index);
    valid = valid && result.ec == std::errc() && result.ptr == text.data() + text.size() && index >= 0;
  }
  if (!valid)
    fail<UsageError>("--devices must be auto, cpu, cuda or a list such as cuda:0,cuda:2; \"{}\" is no device", text);
  return kind == "cpu" ? Device::cpu(index) : Device::cuda(index);
}

std::vector<Device> parse_devices(std::string_view text) {
  std::vector<Device> devices;
  for (const std::string_view item : split(text, ',')) devices.push_back(parse_device(trim(item)));
  if (devices.empty() || devices.size() > kMostRanks)
    fail<UsageError>("--devices must list from 1 to {} devices", kMostRanks);
  return devices;
}

// The processes of a machine divide its GPUs. Where Slurm shows each task only its own, that is the one it takes.
std::vector<Device> local_gpus(int count, const Cluster& cluster) {
  const int me = cluster.local_process(), sharers = cluster.local_processes();
  if (count < sharers) return {Device::cuda(me % count)};
  std::vector<Device> devices;
  for (int gpu = me * count / sharers; gpu < (me + 1) * count / sharers; ++gpu) devices.push_back(Device::cuda(gpu));
  return devices;
}

}  // namespace

void ComputeOptions::describe(OptionList& list) {
  list.group("Hardware");
  list.add("devices", devices, "The ranks, such as cuda:0,cuda:2 or cpu:0,cpu:1; auto is every GPU, else the CPU");
  list.add("threads", threads, "CPU threads, divided among CPU ranks; 0 takes all cores. Results do not depend on it")
      .within(0, 1024);
  list.add("memory-limit", memory_limit_mib, "MiB of tensors that each rank may hold; 0 is its share of what there is")
      .within(0, 1e9);
  list.add("rank-timeout", rank_timeout, "Seconds to wait for a rank before the run ends").within(0.1, 1e6);
}

Compute::Compute(const ComputeOptions& options)
    : options_(options),
      cluster_(join_cluster()),
      threads_(options.threads > 0 ? options.threads : available_cores(cluster_->local_processes())) {
  const std::string wanted = ascii_lower(trim(options.devices));
  if (wanted != "auto" && wanted != "cuda") {
    devices_ = parse_devices(wanted);
    return;
  }
  const kernels::GpuSurvey gpus = kernels::survey_gpus();
  if (gpus.count == 0 && wanted == "cuda") fail("cannot use --devices cuda: {}", gpus.why_none);
  if (gpus.count == 0) remark_ = "; no GPU: " + gpus.why_none;
  devices_ = gpus.count > 0 ? local_gpus(gpus.count, *cluster_) : std::vector{Device::cpu()};
}

void Compute::run(const std::function<void(Communicator&)>& body) const {
  const auto cpu_ranks =
      static_cast<int>(std::count_if(devices_.begin(), devices_.end(), [](Device d) { return !d.is_cuda(); }));
  const int threads_each = std::max(threads_ / std::max(cpu_ranks, 1), 1);
  const auto abandon = [](const std::string& failure) {
    note("error: " + failure);
    std::_Exit(1);
  };
  run_ranks(*cluster_,
            {.devices = devices_,
             .stream = {.threads = threads_each},
             .timeout_seconds = options_.rank_timeout,
             .on_stuck = abandon},
            [&](Communicator& ranks) {
              const bool on_cpu = !ranks.stream().device().is_cuda();
              // Linux grants more memory than it has and then kills the process, so a CPU rank always has a limit.
              int64_t limit = options_.memory_limit_mib;
              if (limit == 0 && on_cpu)
                limit = available_memory_mib() / (int64_t{cpu_ranks} * cluster_->local_processes());
              if (limit > 0) ranks.stream().limit_memory(static_cast<size_t>(limit) << 20);

              const bool several = ranks.size() > 1;
              const std::string devices = describe_devices(ranks);
              const std::string thread_count =
                  on_cpu ? fmt::format(", {}{}", counted(threads_each, "thread"), several ? " each" : "") : "";
              if (ranks.rank() == 0)
                note(fmt::format("device{}: {}{}{}", several ? "s" : "", devices, thread_count, remark_));
              body(ranks);
            });
}

}  // namespace ds::cli
