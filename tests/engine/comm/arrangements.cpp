#include "tests/engine/comm/arrangements.h"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "engine/comm/nccl_defaults.h"
#include "engine/comm/supervisor.h"

namespace ds::test {
namespace {

using Kind = Arrangement::Kind;

// MPI starts once in a process, and must end before the process does.
class ClusterEnvironment final : public ::testing::Environment {
 public:
  Cluster& cluster() { return *(cluster_ ? cluster_ : cluster_ = join_cluster()); }
  void SetUp() override { comm::set_nccl_defaults(); }  // as the programs do
  void TearDown() override { cluster_.reset(); }

 private:
  std::unique_ptr<Cluster> cluster_;
};

auto* const environment = static_cast<ClusterEnvironment*>(::testing::AddGlobalTestEnvironment(new ClusterEnvironment));

std::vector<Device> devices_of(const Arrangement& arrangement, int process, int processes) {
  if (arrangement.kind == Kind::shared_gpu) return {Device::cuda(0), Device::cuda(0)};
  if (arrangement.kind == Kind::cpu_and_gpu) return {Device::cpu(), Device::cuda(0)};
  std::vector<Device> devices;
  if (arrangement.kind == Kind::own_gpus) {
    constexpr std::array kOrder = {3, 1, 0, 2};
    for (const int gpu : kOrder) {
      if (gpu < arrangement.count && gpu % processes == process) devices.push_back(Device::cuda(gpu));
    }
  } else {
    const int count = arrangement.kind == Kind::cpus ? arrangement.count : process + 1;
    for (int index = 0; index < count; ++index) devices.push_back(Device::cpu(index));
  }
  return devices;
}

}  // namespace

void PrintTo(const Arrangement& arrangement, std::ostream* out) {
  if (arrangement.uses_gpu()) {
    *out << "cuda";
  } else {
    *out << (arrangement.kind == Kind::cpus ? std::to_string(arrangement.count) : "unequal");
  }
}

void InEachArrangement::SetUp() {
  if (GetParam().uses_gpu()) {
    const kernels::GpuSurvey gpus = kernels::survey_gpus();
    const char* required = std::getenv("DSENGINE_REQUIRE_GPU");
    if (gpus.count == 0 && required != nullptr && std::string_view(required) == "1") FAIL() << gpus.why_none;
    if (gpus.count == 0) GTEST_SKIP() << "no GPU: " << gpus.why_none;
    if (gpus.count < GetParam().count) GTEST_SKIP() << "this needs " << GetParam().count << " GPUs";
  }
  options = {.devices = devices_of(GetParam(), cluster().process(), cluster().processes()),
             .timeout_seconds = 30,
             .on_stuck = [](const std::string& failure) { ADD_FAILURE() << "a rank is stuck: " << failure; }};
  // A GPU is slow to open for the first time, which a test with a short timeout would take for a stall.
  for (const Device device : options.devices) kernels::open_stream(device, {});
}

Cluster& InEachArrangement::cluster() { return environment->cluster(); }

void InEachArrangement::run(const std::function<void(Communicator&)>& body) const {
  (GetParam().kind == Kind::own_gpus ? comm::supervise_ranks : run_ranks)(cluster(), options, body);
}

int InEachArrangement::ranks() const {
  size_t count = 0;
  for (int process = 0; process < cluster().processes(); ++process) {
    count += devices_of(GetParam(), process, cluster().processes()).size();
  }
  return static_cast<int>(count);
}

std::string InEachArrangement::last_rank() const {
  const int processes = cluster().processes();
  return fmt::format("rank {} ({}{}", ranks() - 1, devices_of(GetParam(), processes - 1, processes).back().name(),
                     processes > 1 ? " on " : ")");
}

}  // namespace ds::test
