// What the stand-ins share: handles, and the checks of one call.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/cuda_sim/machine/streams.h"

namespace ds::sim {

struct Handle {
  int device = current_device();
  cudaStream_t stream = nullptr;
};

// Holds the machine's lock from the first check until the work is queued.
class LibraryCall {
 public:
  LibraryCall(const char* name, const Handle* handle);

  const char* name() const { return name_; }
  // `rule` says what should have been so.
  void require(bool holds, std::string_view rule) const { require(name_, holds, rule); }
  static void require(const char* name, bool holds, std::string_view rule);

  // Each buffer must be memory of the handle's device, and one that is written must overlap no other.
  void reads(const char* argument, Range range, size_t alignment = sizeof(float));
  void writes(const char* argument, Range range, size_t alignment = sizeof(float));
  // For a dry run, where the ranges so far would give the wrong count.
  void moves(size_t bytes) { bytes_moved_ = bytes; }
  // Its start is left holding NaN.
  void scratches(const char* argument, Range range);
  // alpha or beta.
  float host_scalar(const char* argument, const void* value) const;

  void enqueue(std::function<void()> run);

 private:
  struct Use {
    const char* argument;
    Range range;
    bool written;
  };

  void add(const Use& use, size_t alignment);

  const Lock lock_ = lock_machine();
  const char* name_;
  const Handle* handle_;
  std::vector<Use> uses_;
  Range scratch_;
  size_t bytes_moved_ = 0;
};

// A multiple of 16 from 16 to 4,096 that follows no pattern in `key`.
size_t arbitrary_bytes(std::initializer_list<int64_t> key);

}  // namespace ds::sim
