#pragma once

#include <memory>

#include "kernels/base/memory_pool.h"

namespace ds::kernels {

// The buffers of a Graph. A capture must not ask the driver for memory, so a rehearsal finds out what to set aside.
class GraphMemory {
 public:
  explicit GraphMemory(const std::shared_ptr<MemoryPool>& owner);

  // It passes requests on to the owner, and notes the buffers that come back. One that is kept, such as a weight's
  // rounded copy, is not needed a second time.
  MemoryPool& for_rehearsal() const { return *for_rehearsal_; }
  // A pool of just the noted buffers, which the owner cannot hand out while that pool lives. Throws OutOfMemory.
  std::shared_ptr<MemoryPool> set_aside() const;

 private:
  class Notes;
  class Reserve;

  const Notes* notes_ = nullptr;  // the source of the next
  std::shared_ptr<MemoryPool> for_rehearsal_;
};

}  // namespace ds::kernels
