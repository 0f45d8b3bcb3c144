#include "tools/cli/compute.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include "common/strings.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

Device parse_device(std::string_view text) {
  const std::string_view kind = text.substr(0, text.find(':'));
  int index = 0;
  bool valid = kind == "cpu" || kind == "cuda";
  if (kind.size() < text.size()) {
    const auto result = std::from_chars(text.data() + kind.size() + 1, text.data() + text.size(), index);
    valid = valid && result.ec == std::errc() && result.ptr == text.data() + text.size() && index >= 0;
  }
  if (!valid) fail<UsageError>("--devices must be auto, cpu or cuda:N, not \"{}\"", text);
  return kind == "cpu" ? Device::cpu(index) : Device::cuda(index);
}

struct Choice {
  Device device;
  std::string remark;
};

Choice choose_device(const std::string& devices) {
  if (devices.find(',') != std::string::npos)
    fail<UsageError>("--devices {}: this release computes on one device", devices);
  if (devices != "auto") return {parse_device(devices), ""};
  const kernels::GpuSurvey gpus = kernels::survey_gpus();
  if (gpus.count == 0) return {Device::cpu(), "; no GPU: " + gpus.why_none};
  return {Device::cuda(0), gpus.count > 1 ? fmt::format("; the first of {} GPUs", gpus.count) : ""};
}

}  // namespace

int available_cores() {
  cpu_set_t allowed;
  int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  int64_t quota = 0, period = 0;
  std::ifstream limit("/sys/fs/cgroup/cpu.max");
  if (limit >> quota >> period && quota > 0 && period > 0) cores = std::min(cores, (quota + period - 1) / period);
  return static_cast<int>(cores);
}

void ComputeOptions::describe(OptionList& list) {
  list.group("Hardware");
  list.add("devices", devices, "auto, cpu or cuda:N; auto takes a GPU if there is one");
  list.add("threads", threads, "CPU threads; results do not depend on their number").within(1, 1024);
}

std::unique_ptr<Stream> ComputeOptions::open() const {
  const Choice choice = choose_device(ascii_lower(devices));
  std::unique_ptr<Stream> stream = kernels::open_stream(choice.device, {.threads = threads});
  const std::string thread_count = choice.device.is_cuda() ? "" : ", " + counted(threads, "thread");
  note(fmt::format("device: {} ({}{}){}", choice.device.name(), stream->hardware(), thread_count, choice.remark));
  return stream;
}

}  // namespace ds::cli
