#include "tests/cuda_sim/machine/driver_waits.h"

#include <map>

#include "tests/cuda_sim/machine/machine.h"

namespace ds::sim {
namespace {

struct HalfEnqueued {
  std::map<const void*, std::string> by_owner;
};

std::map<const void*, std::string>& half_enqueued() { return immortal<HalfEnqueued>().by_owner; }

}  // namespace

void set_half_enqueued(const void* owner, const std::string& collective) {
  if (collective.empty()) {
    half_enqueued().erase(owner);
  } else {
    half_enqueued()[owner] = collective;
  }
}

void driver_may_wait(std::string_view call) {
  if (half_enqueued().empty()) return;
  fault("{} on device {} can deadlock: {}", call, current_device(), half_enqueued().begin()->second);
}

}  // namespace ds::sim
