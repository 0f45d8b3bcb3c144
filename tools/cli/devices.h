#pragma once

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

// From the value of --devices. It looks for GPUs only if that leaves the choice open.
DeviceChoice choose_devices(const std::string& option, const FindGpus& find_gpus);

// The threads that each of the CPU devices gets, out of `threads`.
int threads_for_each(const std::vector<Device>& devices, int threads);

}  // namespace ds::cli
