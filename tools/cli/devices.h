#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kernels/base/device.h"

namespace ds::cli {

struct DeviceChoice {
  std::vector<Device> devices;
  std::string remark;  // for the line that names them: "", or why auto found no GPU
};

// Returns the GPUs that this process may take, or else says why there are none.
using FindGpus = std::function<std::vector<Device>(std::string& why_none)>;

// Whether the value of --devices is one for which choose_devices() looks for GPUs.
bool leaves_gpus_open(const std::string& option);
DeviceChoice choose_devices(const std::string& option, const FindGpus& find_gpus);

// The same for one GPU in every process.
using GpuId = uint64_t;

// The GPUs of process `own`, given what each process of its machine sees, by device number. Only processes that see the
// same GPUs divide them: Slurm may show each task just its own.
std::vector<Device> share_of_gpus(const std::vector<std::vector<GpuId>>& seen, size_t own);

// The threads that each of the CPU devices gets, out of `threads`.
int threads_for_each(const std::vector<Device>& devices, int threads);

}  // namespace ds::cli
