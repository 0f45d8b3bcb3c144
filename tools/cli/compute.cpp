#include "tools/cli/compute.h"

#include <algorithm>
#include <cstdlib>

#include "common/profile.h"
#include "common/strings.h"
#include "engine/comm/machine_gather.h"
#include "engine/runner/agreement.h"
#include "engine/runner/kernel_choice.h"
#include "engine/runner/message.h"
#include "kernels/base/gpu_link.h"
#include "tools/cli/console.h"
#include "tools/cli/host.h"

namespace ds::cli {
namespace {

void abandon_run(const std::string& failure) {
  note("error: " + failure);
  std::_Exit(1);
}

std::vector<GpuId> ids_of_gpus(int count) {
  std::vector<GpuId> ids(count);
  for (int gpu = 0; gpu < count; ++gpu) ids[gpu] = std::hash<std::string>()(kernels::gpu_identity(Device::cuda(gpu)));
  return ids;
}

}  // namespace

void ComputeOptions::describe(OptionList& list) {
  list.group("Hardware");
  list.add("devices", devices, "The ranks, such as cuda:0,cuda:2 or cpu:0,cpu:1; auto is every GPU, else the CPU");
  list.add("threads", threads, "CPU threads, divided among CPU ranks; 0 takes all cores. Results do not depend on it")
      .within(0, 1024);
  precision.describe(list);
  gpu.describe(list);
  list.add("memory-limit", memory_limit_mib,
           "MiB for each rank: its tensors, and in training on a CPU all else too; 0 is its share of what there is")
      .within(0, 1e9);
  list.add("rank-timeout", rank_timeout, "Seconds to wait for a rank before the run ends").within(0.1, 1e6);
}

Compute::Compute(const ComputeOptions& options, Mode mode) : options_(options), cluster_(join_cluster()) {
  profile::set_process(cluster_->process());
  const std::vector<int> neighbours = cluster_->local_processes();
  const size_t own = std::find(neighbours.begin(), neighbours.end(), cluster_->process()) - neighbours.begin();
  const kernels::GpuSurvey survey = leaves_gpus_open(options.devices) ? kernels::survey_gpus() : kernels::GpuSurvey();

  // Every process takes part in all three, whatever its own options are.
  const auto cpus = comm::gather_on_machine(*cluster_, allowed_cpus(), options.rank_timeout);
  const auto limits = comm::gather_on_machine(*cluster_, host_limits(), options.rank_timeout);
  const auto gpus = comm::gather_on_machine(*cluster_, ids_of_gpus(survey.count), options.rank_timeout);

  threads_ = options.threads > 0 ? options.threads : share_of_cores(cpus, limits, own);
  host_memory_mib_ = share_of_memory_mib(limits, own);
  choice_ = choose_devices(options.devices, [&](std::string& why_none) {
    why_none = survey.why_none;
    return share_of_gpus(gpus, own);
  });
  const Precision common = fastest_common_precision(mode);
  precision_ = options.precision.named().value_or(common);
}

// Every process takes part. Devices that disagree get bf16 if it is fast on all, which is when they would train in it.
Precision Compute::fastest_common_precision(Mode mode) const {
  std::string own;  // two for each device
  for (const Device device : options_.precision.named() ? std::vector<Device>() : choice_.devices) {
    const auto stream = kernels::open_stream(device, {});
    for (const bool training : {mode == Mode::training, true})
      own += static_cast<char>(stream->fastest_safe_precision(training));
  }
  std::string all;
  as_one_rank([&](Communicator& ranks) {
    for (const std::string& of_process : ranks.all_gather(own)) all += of_process;
  });
  for (size_t place = 0; place < std::min<size_t>(all.size(), 2); ++place) {
    bool agree = true;
    for (size_t i = place; i < all.size(); i += 2) agree = agree && all[i] == all[place];
    if (agree) return static_cast<Precision>(all[place]);
  }
  return Precision::fp32;
}

int Compute::cpu_ranks() const {
  return static_cast<int>(
      std::count_if(choice_.devices.begin(), choice_.devices.end(), [](Device d) { return !d.is_cuda(); }));
}

size_t Compute::host_memory_bytes() const {
  const int64_t given = options_.memory_limit_mib * cpu_ranks();
  return static_cast<size_t>(given > 0 ? given : host_memory_mib_) << 20;
}

void Compute::as_one_rank(const std::function<void(Communicator&)>& body) const {
  run_ranks(*cluster_,
            {.devices = {Device::cpu()},
             .stream = {.threads = 1},
             .timeout_seconds = options_.rank_timeout,
             .on_stuck = abandon_run},
            body);
}

std::string Compute::from_first_process(const std::function<std::string()>& work) const {
  std::string first;
  as_one_rank([&](Communicator& ranks) { first = from_first_rank(ranks, work()); });
  return first;
}

void Compute::run(const std::function<void(Communicator&)>& body) const {
  run([&](Communicator& ranks, const std::string& /*devices*/) { body(ranks); });
}

void Compute::run(const std::function<void(Communicator&, const std::string& devices)>& body) const {
  const int threads_each = threads_for_each(choice_.devices, threads_);
  run_ranks(*cluster_,
            {.devices = choice_.devices,
             .stream = {.threads = threads_each,
                        .fast_kernels = options_.gpu.gpu_kernels != kernels::GpuKernels::plain,
                        .rnn_method = options_.gpu.rnn_method},
             .timeout_seconds = options_.rank_timeout,
             .on_stuck = abandon_run},
            [&](Communicator& ranks) {
              ranks.stream().require(precision_);
              const bool on_cpu = !ranks.stream().device().is_cuda();
              // Linux grants more memory than it has and then kills the process, so a CPU rank always has a limit.
              const size_t limit =
                  on_cpu ? host_memory_bytes() / cpu_ranks() : static_cast<size_t>(options_.memory_limit_mib) << 20;
              if (limit > 0) ranks.stream().limit_memory(limit);

              const bool several = ranks.size() > 1;
              const std::string devices = describe_devices(ranks);
              const std::string thread_count =
                  on_cpu ? fmt::format(", {}{}", counted(threads_each, "thread"), several ? " each" : "") : "";
              if (ranks.rank() == 0) {
                note(fmt::format("device{}: {}{}{}{}", several ? "s" : "", devices, thread_count,
                                 options_.precision.named() == Precision::fp32
                                     ? ""
                                     : precision_remark(name_of(precision_), ranks.stream().unit_for(precision_)),
                                 choice_.remark));
                if (const std::string warning = ranks.stream().warning_about(precision_); !warning.empty())
                  warn(warning);
              }
              body(ranks, devices);
            });
}

KernelChoice settle_and_log_kernels(Communicator& ranks, Model& model, Mode mode) {
  KernelChoice choice = settle_kernels(ranks, model, mode, warn);
  if (ranks.rank() == 0 && choice.on_gpu()) note(choice.text());
  return choice;
}

}  // namespace ds::cli
