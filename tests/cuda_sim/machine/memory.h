// Device and pinned memory. Each device has an address range of its own, and addresses are never used twice. An
// allocation has its own pages, starts as NaN, lies between red zones and is inaccessible unless its device is working.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::sim {

// As a float or a double this byte gives NaN, and as an integer -1.
inline constexpr int kPoison = 0xFF;

struct Range {
  const void* data = nullptr;
  size_t bytes = 0;

  uintptr_t begin() const { return reinterpret_cast<uintptr_t>(data); }
  uintptr_t end() const { return begin() + bytes; }
  bool holds(const void* address, size_t size = 1) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - begin();
    return offset <= bytes && size <= bytes - offset;
  }
  bool overlaps(const Range& other) const { return begin() < other.end() && other.begin() < end(); }
};

// Something that a device does.
struct Work {
  std::string name;
  std::vector<const void*> memory;  // what it is likely to touch; anything else costs a page fault
  std::function<void()> run;
};

// Null if the device is full.
void* allocate_device(int device, size_t bytes);
// Work with a serial number below `serial` may still use the allocation, until release_freed() passes that number.
void free_device(void* data, uint64_t serial);
void release_freed(int device, uint64_t oldest_pending_serial);

void* allocate_pinned(size_t bytes);
void free_pinned(void* data);
bool is_pinned(Range range);

// The device whose address range holds `address`, or -1.
int device_of(const void* address);
// Faults, naming `what`, unless the range lies within one live allocation of the device.
void require_on_device(std::string_view what, Range range, int device);

// Runs `work` and then checks the red zones. What it touched stays accessible until protect_devices().
void run_on_device(int device, uint64_t serial, const Work& work);
void protect_devices();
// For the work that is running: the allocation that holds `range`. Faults if it may not touch that memory.
Range require_reachable(Range range, std::string_view verb);
// The size of the allocation at `address`, or 0 if that work may not touch it.
size_t reachable_bytes_at(const void* address);
const std::string& running_work_name();

}  // namespace ds::sim
