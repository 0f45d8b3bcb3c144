#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/error.h"
#include "kernels/base/stream.h"
#include "kernels/base/view.h"

namespace ds::kernels {

// The same for one physical GPU in every process, however each of them numbers it.
std::string gpu_identity(Device device);

// One GPU's end of NCCL. Collectives run on a second stream, so that they overlap the work of the first.
class GpuLink {
 public:
  // Calls its argument until that returns true, or throws. NCCL never blocks; this is how the link waits for it.
  using Await = std::function<void(const std::function<bool()>&)>;

  // What calls throw after abort().
  struct Aborted : Error {
    using Error::Error;
  };

  // Aborts, unless it was disconnected.
  virtual ~GpuLink() = default;

  // One rank makes an id, and all connect with it.
  virtual std::string new_id() = 0;
  virtual void connect(const std::string& id, int rank, int ranks) = 0;
  virtual void disconnect() = 0;
  // Ends the collectives that are queued, leaving nonsense in their memory. Any thread may call it.
  virtual void abort() noexcept = 0;

  // These follow the work queued on the stream so far. What is summed is f32 or f64.
  virtual void start_all_reduce(const InOut& values) = 0;
  virtual void start_broadcast(const InOut& values, int from_rank) = 0;
  // In place, on values that are an equal part for each rank.
  virtual void start_reduce_scatter(const InOut& values) = 0;
  virtual void start_all_gather(const InOut& values) = 0;
  // Work queued on the stream from now on follows the collectives started so far. The host does not wait.
  virtual void finish() = 0;

  // `communicating`: the GPU has reached a collective that is not complete. `idle`: Stream::wait() would not block.
  enum class Activity { idle, computing, communicating };
  virtual Activity activity() = 0;
};

// Throws, with advice, if NCCL cannot be loaded.
std::unique_ptr<GpuLink> open_gpu_link(Stream& stream, const GpuLink::Await& await);

}  // namespace ds::kernels
