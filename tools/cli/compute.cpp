#include "tools/cli/compute.h"

#include <algorithm>
#include <cstdlib>

#include "common/profile.h"
#include "common/strings.h"
#include "engine/runner/agreement.h"
#include "tools/cli/console.h"
#include "tools/cli/host.h"
#include "tools/cli/precision_option.h"

namespace ds::cli {
namespace {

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
  describe_precision(list, precision);
  list.add("memory-limit", memory_limit_mib, "MiB of tensors that each rank may hold; 0 is its share of what there is")
      .within(0, 1e9);
  list.add("rank-timeout", rank_timeout, "Seconds to wait for a rank before the run ends").within(0.1, 1e6);
}

Compute::Compute(const ComputeOptions& options)
    : options_(options),
      cluster_(join_cluster()),
      threads_(options.threads > 0 ? options.threads : available_cores(cluster_->local_processes())) {
  profile::set_process(cluster_->process());
  choice_ = choose_devices(options.devices, [this](std::string& why_none) {
    const kernels::GpuSurvey gpus = kernels::survey_gpus();
    why_none = gpus.why_none;
    return gpus.count > 0 ? local_gpus(gpus.count, *cluster_) : std::vector<Device>();
  });
}

void Compute::run(const std::function<void(Communicator&)>& body) const {
  run([&](Communicator& ranks, const std::string& /*devices*/) { body(ranks); });
}

void Compute::run(const std::function<void(Communicator&, const std::string& devices)>& body) const {
  const auto cpu_ranks = static_cast<int>(
      std::count_if(choice_.devices.begin(), choice_.devices.end(), [](Device d) { return !d.is_cuda(); }));
  const int threads_each = threads_for_each(choice_.devices, threads_);
  const auto abandon = [](const std::string& failure) {
    note("error: " + failure);
    std::_Exit(1);
  };
  run_ranks(*cluster_,
            {.devices = choice_.devices,
             .stream = {.threads = threads_each, .precision = options_.precision},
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
              if (ranks.rank() == 0) {
                note(fmt::format("device{}: {}{}{}{}", several ? "s" : "", devices, thread_count,
                                 precision_remark(options_.precision), choice_.remark));
                if (const std::string warning = ranks.stream().precision_warning(); !warning.empty()) warn(warning);
              }
              body(ranks, devices);
            });
}

}  // namespace ds::cli
