#include "tools/cli/devices.h"

#include <algorithm>

#include "common/error.h"
#include "common/strings.h"
#include "kernels/base/device_name.h"

namespace ds::cli {
namespace {

constexpr size_t kMostRanks = 256;

std::vector<Device> parse_devices(std::string_view text) {
  std::vector<Device> devices;
  for (const std::string_view item : split(text, ',')) {
    const std::optional<Device> device = device_named(trim(item));
    if (!device) {
      fail<UsageError>("--devices must be auto, cpu, cuda or a list such as cuda:0,cuda:2; \"{}\" is no device",
                       trim(item));
    }
    devices.push_back(*device);
  }
  if (devices.empty() || devices.size() > kMostRanks)
    fail<UsageError>("--devices must list from 1 to {} devices", kMostRanks);
  return devices;
}

}  // namespace

bool leaves_gpus_open(const std::string& option) {
  const std::string wanted = ascii_lower(trim(option));
  return wanted == "auto" || wanted == "cuda";
}

DeviceChoice choose_devices(const std::string& option, const FindGpus& find_gpus) {
  const std::string wanted = ascii_lower(trim(option));
  if (!leaves_gpus_open(wanted)) return {parse_devices(wanted)};
  std::string why_none;
  if (std::vector<Device> gpus = find_gpus(why_none); !gpus.empty()) return {std::move(gpus)};
  if (wanted == "cuda") fail("cannot use --devices cuda: {}", why_none);
  return {{Device::cpu()}, "; no GPU: " + why_none};
}

std::vector<Device> share_of_gpus(const std::vector<std::vector<GpuId>>& seen, size_t own) {
  const std::vector<GpuId>& mine = seen[own];
  if (mine.empty()) return {};
  const auto same = [&](const std::vector<GpuId>& theirs) {
    return std::is_permutation(mine.begin(), mine.end(), theirs.begin(), theirs.end());
  };
  const std::vector<GpuId>& agreed_order = *std::find_if(seen.begin(), seen.end(), same);
  const size_t count = mine.size(), sharers = std::count_if(seen.begin(), seen.end(), same);
  const size_t place = std::count_if(seen.begin(), seen.begin() + own, same);
  const size_t first = count < sharers ? place % count : place * count / sharers;
  const size_t end = count < sharers ? first + 1 : (place + 1) * count / sharers;
  std::vector<Device> devices;
  for (size_t gpu = first; gpu < end; ++gpu) {
    const auto number = std::find(mine.begin(), mine.end(), agreed_order[gpu]) - mine.begin();
    devices.push_back(Device::cuda(static_cast<int>(number)));
  }
  return devices;
}

int threads_for_each(const std::vector<Device>& devices, int threads) {
  const auto cpus =
      static_cast<int>(std::count_if(devices.begin(), devices.end(), [](Device d) { return !d.is_cuda(); }));
  return std::max(threads / std::max(cpus, 1), 1);
}

}  // namespace ds::cli
