// A collective spins on its GPU until every rank has enqueued it. Meanwhile a call that makes the driver wait for the
// process's GPUs can keep a late rank from ever doing so: whether that rank makes the call itself, or another thread
// makes it and holds the driver's lock.
#pragma once

#include <string>
#include <string_view>

namespace ds::sim {

// Says which collective of `owner` only some of this process's ranks have enqueued. An empty text says that none is.
void set_half_enqueued(const void* owner, const std::string& collective);

// For a call that may wait so: one that allocates, frees, waits for a device or loads a kernel. Faults while a
// collective is half enqueued. Any launch counts, since a test cannot tell which kernels a real run has yet to load.
void driver_may_wait(std::string_view call);

}  // namespace ds::sim
