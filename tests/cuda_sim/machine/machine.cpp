#include "tests/cuda_sim/machine/machine.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace ds::sim {
namespace {

uint64_t number_from_environment(const char* name, uint64_t otherwise, uint64_t most) {
  const char* value = std::getenv(name);
  if (value == nullptr) return otherwise;
  const std::string_view text = value;
  uint64_t number = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), number);
  if (parsed.ec != std::errc() || parsed.ptr != text.end() || number > most) {
    fault("{} is \"{}\"; it must be a number from 0 to {}", name, text, most);
  }
  return number;
}

Settings settings_from_environment() {
  Settings result;
  result.devices = static_cast<int>(number_from_environment("DS_SIM_DEVICES", result.devices, kMaxDevices));
  result.first_gpu = static_cast<int>(number_from_environment("DS_SIM_FIRST_GPU", result.first_gpu, kMaxDevices));
  result.seed = number_from_environment("DS_SIM_SEED", result.seed, UINT64_MAX);
  if (const char* name = std::getenv("DS_SIM_NAME")) result.name = name;
  if (const char* value = std::getenv("DS_SIM_STREAMS")) {
    const std::string_view name = value;
    if (name == "others-first") {
      result.policy = StreamPolicy::others_first;
    } else if (name != "awaited-only") {
      fault("DS_SIM_STREAMS is \"{}\"; it must be awaited-only or others-first", name);
    }
  }
  if (const char* value = std::getenv("DS_SIM_DEFECT")) {
    const std::string_view name = value;
    if (name != "drops-bias" && name != "refuses-bias")
      fault("DS_SIM_DEFECT is \"{}\"; it must be drops-bias or refuses-bias", name);
    result.defect = name == "drops-bias" ? Defect::drops_bias : Defect::refuses_bias;
  }
  result.defective_gpu = static_cast<int>(number_from_environment("DS_SIM_DEFECTIVE_GPU", 0, kMaxDevices));
  return result;
}

}  // namespace

Lock lock_machine() { return Lock(immortal<std::mutex>()); }

Settings& settings() {
  static Settings instance = settings_from_environment();
  return instance;
}

Counters& tally() { return immortal<Counters>(); }

Counters counters() {
  const Lock lock = lock_machine();
  return tally();
}

int& current_device() {
  thread_local int device = 0;
  return device;
}

void abort_with(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "CUDA simulator: %s\n", message.c_str());
  std::abort();
}

}  // namespace ds::sim
