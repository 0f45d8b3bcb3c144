#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace ds::kernels {

// Where a pool gets its memory: the operating system, or one GPU.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  // Null when there is not enough.
  virtual void* acquire(size_t bytes) = 0;
  virtual void release(void* data, size_t bytes) noexcept = 0;
};

class MemoryPool;

// Uninitialised memory that returns to its pool. A pool serves one stream, so a buffer may be dropped while work
// queued on that stream still uses it: its next user comes later in the same queue.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer();

  void* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  friend class MemoryPool;

  void swap(Buffer& other) noexcept {
    pool_.swap(other.pool_);
    std::swap(data_, other.data_);
    std::swap(bytes_, other.bytes_);
  }

  std::shared_ptr<MemoryPool> pool_;
  void* data_ = nullptr;
  size_t bytes_ = 0;
};

struct MemoryUse {
  size_t in_use = 0;
  size_t peak_in_use = 0;
  size_t reserved = 0;       // held from the source
  int64_t acquisitions = 0;  // calls to the source; a steady step makes none
};

// Best fit over large chunks, merging free neighbours, so that batches of any shape reuse the same memory.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  static constexpr size_t kAlignment = 256;

  // Without `reuse` each buffer is an exact-size allocation of its own, which lets memory checkers see overruns.
  MemoryPool(std::string name, std::unique_ptr<MemorySource> source, bool reuse);
  ~MemoryPool();

  // Throws OutOfMemory.
  Buffer allocate(size_t bytes);
  MemoryUse use() const;
  // The most that may be in use at once.
  void set_limit(size_t bytes);

 private:
  friend class Buffer;

  void* acquire(size_t bytes);
  void* take_from_chunks(size_t bytes);
  bool grow(size_t bytes);
  void release_idle_chunks();
  void give_back(void* data, size_t bytes);

  const std::string name_;
  const std::unique_ptr<MemorySource> source_;
  const bool reuse_;
  mutable std::mutex mutex_;
  std::map<char*, size_t> chunks_, free_;
  MemoryUse use_;
  size_t limit_ = SIZE_MAX;
};

}  // namespace ds::kernels
