#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/options.h"
#include "engine/comm/ranks.h"
#include "engine/model/model.h"
#include "tools/cli/devices.h"
#include "tools/cli/gpu_options.h"
#include "tools/cli/precision_option.h"

namespace ds::cli {

struct ComputeOptions {
  std::string devices = "auto";
  int threads = 0;
  PrecisionOption precision;
  int64_t memory_limit_mib = 0;
  double rank_timeout = 600;
  GpuOptions gpu;

  void describe(OptionList& list);
};

// This process's place in a run: the other processes, if a launcher started any, and its own ranks.
class Compute {
 public:
  Compute(const ComputeOptions& options, Mode mode);

  // The same in every process, if it was `auto`.
  Precision precision() const { return precision_; }
  // For a run that has begun, so that `auto` resumes it on any machine.
  void keep_precision_if_auto(Precision of_run) { precision_ = options_.precision.named().value_or(of_run); }

  // True in the process of rank 0, which alone prints progress and results.
  bool leads() const { return cluster_->process() == 0; }
  int threads() const { return threads_; }
  const std::vector<Device>& devices() const { return choice_.devices; }
  int cpu_ranks() const;
  // The most that this process may use: its CPU ranks' --memory-limit, or else its share of the machine.
  size_t host_memory_bytes() const;
  // Every process calls this, does its `work`, and gets the text that the first one made. If one fails, all do.
  std::string from_first_process(const std::function<std::string()>& work) const;
  // Says on standard error which devices were chosen, and runs `body` for each.
  void run(const std::function<void(Communicator&)>& body) const;
  // The same, for a body that also wants describe_devices().
  void run(const std::function<void(Communicator&, const std::string& devices)>& body) const;

 private:
  void as_one_rank(const std::function<void(Communicator&)>& body) const;
  Precision fastest_common_precision(Mode mode) const;

  ComputeOptions options_;
  Precision precision_ = Precision::fp32;
  std::unique_ptr<Cluster> cluster_;
  int threads_ = 1;
  int64_t host_memory_mib_ = 0;  // this process's share
  DeviceChoice choice_;
};

// settle_kernels(), with its outcome and its warnings on standard error.
kernels::KernelChoice settle_and_log_kernels(Communicator& ranks, Model& model, Mode mode);

}  // namespace ds::cli
