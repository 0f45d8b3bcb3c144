#include "kernels/base/memory_pool.h"

#include <algorithm>

#include "common/error.h"

namespace ds::kernels {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kSmallestChunk = 16 * kMiB;
constexpr size_t kHugePage = 2 * kMiB;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

Buffer::~Buffer() {
  if (pool_) pool_->give_back(data_, bytes_);
}

MemoryPool::MemoryPool(std::string name, std::unique_ptr<MemorySource> source, bool reuse)
    : name_(std::move(name)), source_(std::move(source)), reuse_(reuse) {}

MemoryPool::~MemoryPool() {
  for (const auto& [data, bytes] : chunks_) source_->release(data, bytes);
}

Buffer MemoryPool::allocate(size_t bytes) {
  Buffer buffer;
  if (bytes == 0) return buffer;
  const std::lock_guard lock(mutex_);
  const bool within_limit = use_.in_use + bytes <= limit_;
  if (within_limit) buffer.data_ = reuse_ ? take_from_chunks(round_up(bytes, kAlignment)) : acquire(bytes);
  if (buffer.data_ == nullptr) {
    fail<OutOfMemory>("{} is out of memory: {} MiB more were needed with {} MiB in use{}", name_,
                      round_up(bytes, kMiB) / kMiB, use_.in_use / kMiB,
                      within_limit ? "" : fmt::format(" and a limit of {} MiB for tensors", limit_ / kMiB));
  }
  buffer.bytes_ = bytes;
  buffer.pool_ = shared_from_this();
  use_.in_use += bytes;
  use_.peak_in_use = std::max(use_.peak_in_use, use_.in_use);
  return buffer;
}

MemoryUse MemoryPool::use() const {
  const std::lock_guard lock(mutex_);
  return use_;
}

void MemoryPool::set_limit(size_t bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
}

void* MemoryPool::acquire(size_t bytes) {
  void* data = source_->acquire(bytes);
  if (data != nullptr) {
    use_.reserved += bytes;
    ++use_.acquisitions;
  }
  return data;
}

void* MemoryPool::take_from_chunks(size_t bytes) {
  auto best = free_.end();
  for (auto block = free_.begin(); block != free_.end(); ++block) {
    if (block->second >= bytes && (best == free_.end() || block->second < best->second)) best = block;
  }
  if (best == free_.end()) return grow(bytes) ? take_from_chunks(bytes) : nullptr;
  const auto [data, size] = *best;
  free_.erase(best);
  if (size > bytes) free_.emplace(data + bytes, size - bytes);
  return data;
}

// Chunks grow with the pool, so that a run whose batches keep lengthening settles after a few acquisitions.
bool MemoryPool::grow(size_t bytes) {
  const size_t generous = std::max({bytes, kSmallestChunk, use_.reserved / 4});
  release_idle_chunks();
  for (const size_t size : {round_up(generous, kHugePage), bytes}) {
    if (auto* data = static_cast<char*>(acquire(size))) {
      chunks_.emplace(data, size);
      free_.emplace(data, size);
      return true;
    }
  }
  return false;
}

void MemoryPool::release_idle_chunks() {
  std::erase_if(chunks_, [this](const auto& chunk) {
    const auto block = free_.find(chunk.first);
    if (block == free_.end() || block->second != chunk.second) return false;
    free_.erase(block);
    source_->release(chunk.first, chunk.second);
    use_.reserved -= chunk.second;
    return true;
  });
}

void MemoryPool::give_back(void* data, size_t bytes) {
  const std::lock_guard lock(mutex_);
  use_.in_use -= bytes;
  if (!reuse_) {
    source_->release(data, bytes);
    use_.reserved -= bytes;
    return;
  }
  const auto merge_with_next = [this](auto block) {
    const auto next = std::next(block);
    if (next == free_.end() || block->first + block->second != next->first || chunks_.contains(next->first)) return;
    block->second += next->second;
    free_.erase(next);
  };
  const auto block = free_.emplace(static_cast<char*>(data), round_up(bytes, kAlignment)).first;
  merge_with_next(block);
  if (block != free_.begin()) merge_with_next(std::prev(block));
}

}  // namespace ds::kernels
