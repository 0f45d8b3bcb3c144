#include "tests/cuda_sim/machine/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <deque>
#include <map>

#include "tests/cuda_sim/machine/dry_run.h"
#include "tests/cuda_sim/machine/machine.h"
#include "tests/cuda_sim/machine/sanitizer.h"

namespace ds::sim {
namespace {

constexpr size_t kAddressSpace = size_t{128} << 30;  // of each device
constexpr size_t kAlignment = 256;                   // all that cudaMalloc promises
constexpr size_t kRedZone = 256;
constexpr size_t kPoisonFileBytes = size_t{1} << 20;
constexpr uint64_t kLive = UINT64_MAX;

constexpr size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// [pages, data) and [data + bytes, pages + page_bytes) are red zones; an unmapped page follows.
struct Allocation {
  char* pages;
  size_t page_bytes;
  char* data;
  size_t bytes;
  int device;
  uint64_t freed_at = kLive;
  bool accessible = false;

  Range range() const { return {data, bytes}; }
  std::array<Range, 2> red_zones() const {
    return {Range{data - kRedZone, kRedZone},
            Range{data + bytes, static_cast<size_t>(pages + page_bytes - data) - bytes}};
  }
};

struct DeviceMemory {
  size_t next_offset = 0;
  size_t in_use = 0;
  std::deque<Allocation*> freed;  // oldest first
};

struct Running {
  int device;
  uint64_t serial;
  const Work& work;
};
thread_local const Running* running = nullptr;

void on_page_fault(int signal, siginfo_t* info, void* context);

struct Memory {
  Memory() {
    void* mapped = mmap(nullptr, kMaxDevices * kAddressSpace, PROT_NONE, kMapFlags, -1, 0);
    if (mapped == MAP_FAILED) fault("cannot reserve addresses for the devices: {}", std::strerror(errno));
    base = static_cast<char*>(mapped);
    const std::string poison(kPoisonFileBytes, static_cast<char>(kPoison));
    if (write(poison_file, poison.data(), poison.size()) != std::ssize(poison)) {
      fault("cannot create a file in memory: {}", std::strerror(errno));
    }
    struct sigaction action {};
    action.sa_sigaction = on_page_fault;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &previous_action);
  }

  static constexpr int kMapFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  const size_t page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const int poison_file = memfd_create("poison", MFD_CLOEXEC);
  char* base = nullptr;
  struct sigaction previous_action {};
  std::array<DeviceMemory, kMaxDevices> devices;
  std::map<const void*, Allocation> allocations;  // by first page
  std::vector<Allocation*> accessible;            // all of one device
  std::map<const void*, size_t> pinned;
};

Memory& memory() { return immortal<Memory>(); }

// Private copies of one poisoned file, so that pages which nothing touches cost nothing.
void map_poison(char* pages, size_t bytes, int protection) {
  if (dry_run::is_on()) return;  // which leaves zeros
  for (size_t done = 0; done < bytes; done += kPoisonFileBytes) {
    if (mmap(pages + done, std::min(bytes - done, kPoisonFileBytes), protection,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, memory().poison_file, 0) == MAP_FAILED) {
      fault("cannot map {} bytes: {}", bytes, std::strerror(errno));
    }
  }
}

// The allocation whose pages, or the unmapped page after them, hold `address`.
Allocation* allocation_near(const void* address) {
  auto next = memory().allocations.upper_bound(address);
  if (next == memory().allocations.begin()) return nullptr;
  Allocation& allocation = (--next)->second;
  return Range{allocation.pages, allocation.page_bytes + memory().page}.holds(address) ? &allocation : nullptr;
}

// Why work of this device and serial number may not touch `range`; empty if it may.
std::string objection(Range range, int device, uint64_t serial) {
  const int owner = device_of(range.data);
  if (owner < 0) return fmt::format("host memory at {}", range.data);
  if (owner != device) return fmt::format("memory of device {} from device {}", owner, device);
  const Allocation* allocation = allocation_near(range.data);
  if (allocation == nullptr || allocation->freed_at <= serial)
    return "device memory that is freed or was never allocated";
  if (allocation->range().holds(range.data, range.bytes)) return {};
  return fmt::format("out of bounds: {} bytes at offset {} of an allocation of {} bytes", range.bytes,
                     static_cast<const char*>(range.data) - allocation->data, allocation->bytes);
}

void set_protection(const Allocation& allocation, int protection) {
  if (mprotect(allocation.pages, allocation.page_bytes, protection) != 0) {
    fault("cannot change the protection of device memory: {}", std::strerror(errno));
  }
}

// The accessible allocation near `address`, or null if the running work has no right to one there.
const Allocation* make_accessible(const void* address) {
  Allocation* allocation = allocation_near(address);
  if (allocation == nullptr || allocation->device != running->device || allocation->freed_at <= running->serial) {
    return nullptr;
  }
  if (!allocation->accessible) {
    set_protection(*allocation, PROT_READ | PROT_WRITE);
    allocation->accessible = true;
    memory().accessible.push_back(allocation);
  }
  return allocation;
}

// A loop of its own, because AddressSanitizer would object to memcmp on a red zone.
void check_red_zones(const Allocation& allocation, std::string_view culprit) {
  if (dry_run::is_on()) return;
  for (const Range zone : allocation.red_zones()) {
    const auto* bytes = static_cast<const unsigned char*>(zone.data);
    for (size_t i = 0; i < zone.bytes; ++i) {
      if (bytes[i] == kPoison) continue;
      fault("{} wrote out of bounds, at offset {} of an allocation of {} bytes", culprit,
            static_cast<const char*>(zone.data) + i - allocation.data, allocation.bytes);
    }
  }
}

void on_page_fault(int signal, siginfo_t* info, void* /*context*/) {
  const void* address = info->si_addr;
  if (running != nullptr) {
    require_reachable({address, 1}, "touches");
    if (make_accessible(address) != nullptr) return;
  }
  if (const int device = device_of(address); device >= 0) {
    fault("the host dereferences memory of device {} at {}", device, address);
  }
  sigaction(signal, &memory().previous_action, nullptr);  // not ours: the access repeats, and goes there
}

}  // namespace

void* allocate_device(int device, size_t bytes) {
  Memory& all = memory();
  DeviceMemory& own = all.devices[device];
  if (!dry_run::is_on() && bytes > kDeviceBytes - own.in_use) return nullptr;
  const size_t page_bytes = round_up(kRedZone + bytes, all.page);
  if (own.next_offset + page_bytes + 2 * all.page > kAddressSpace) fault("device {} has used up its addresses", device);
  char* pages = all.base + device * kAddressSpace + own.next_offset + all.page;
  own.next_offset += page_bytes + all.page;
  own.in_use += bytes;

  const Allocation allocation{pages, page_bytes, pages + page_bytes - round_up(bytes, kAlignment), bytes, device};
  map_poison(pages, page_bytes, PROT_NONE);
  if (__asan_poison_memory_region != nullptr) {
    for (const Range zone : allocation.red_zones()) __asan_poison_memory_region(zone.data, zone.bytes);
  }
  all.allocations.emplace(pages, allocation);
  return allocation.data;
}

void free_device(void* data, uint64_t serial) {
  Allocation* allocation = allocation_near(data);
  if (allocation == nullptr || allocation->data != data || allocation->freed_at != kLive) {
    fault("cudaFree is given {}, which is not a live allocation", data);
  }
  allocation->freed_at = serial;
  memory().devices[allocation->device].freed.push_back(allocation);
}

void release_freed(int device, uint64_t oldest_pending_serial) {
  DeviceMemory& own = memory().devices[device];
  for (; !own.freed.empty() && own.freed.front()->freed_at <= oldest_pending_serial; own.freed.pop_front()) {
    const Allocation allocation = *own.freed.front();
    if (mmap(allocation.pages, allocation.page_bytes, PROT_NONE, Memory::kMapFlags | MAP_FIXED, -1, 0) == MAP_FAILED) {
      fault("cannot unmap memory of device {}: {}", device, std::strerror(errno));
    }
    own.in_use -= allocation.bytes;
    memory().allocations.erase(allocation.pages);
  }
}

void* allocate_pinned(size_t bytes) {
  void* data =
      bytes > kDeviceBytes ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, Memory::kMapFlags, -1, 0);
  if (data == MAP_FAILED) return nullptr;
  map_poison(static_cast<char*>(data), bytes, PROT_READ | PROT_WRITE);
  memory().pinned.emplace(data, bytes);
  return data;
}

void free_pinned(void* data) {
  const auto entry = memory().pinned.extract(data);
  if (!entry) fault("cudaFreeHost is given {}, which is not a live allocation", data);
  munmap(data, entry.mapped());
}

bool is_pinned(Range range) {
  auto next = memory().pinned.upper_bound(range.data);
  if (next == memory().pinned.begin()) return false;
  --next;
  const Range allocation{next->first, next->second};
  if (allocation.holds(range.data) && !allocation.holds(range.data, range.bytes)) {
    fault("out of bounds: {} bytes at offset {} of {} pinned bytes", range.bytes, range.begin() - allocation.begin(),
          allocation.bytes);
  }
  return allocation.holds(range.data, range.bytes);
}

int device_of(const void* address) {
  const Range all{memory().base, kMaxDevices * kAddressSpace};
  return all.holds(address) ? static_cast<int>((Range{address}.begin() - all.begin()) / kAddressSpace) : -1;
}

void require_on_device(std::string_view what, Range range, int device) {
  const std::string why = objection(range, device, kLive - 1);
  if (!why.empty()) fault("{} is {}", what, why);
}

void run_on_device(int device, uint64_t serial, const Work& work) {
  const auto forbidden = [&](const Allocation* a) { return a->device != device || a->freed_at <= serial; };
  if (std::any_of(memory().accessible.begin(), memory().accessible.end(), forbidden)) protect_devices();
  const Running now{device, serial, work};
  running = &now;
  for (const void* address : work.memory) make_accessible(address);
  work.run();
  for (const void* address : work.memory) {
    if (const Allocation* allocation = make_accessible(address)) check_red_zones(*allocation, work.name);
  }
  running = nullptr;
}

void protect_devices() {
  for (Allocation* allocation : memory().accessible) {
    check_red_zones(*allocation, "a kernel");
    set_protection(*allocation, PROT_NONE);
    allocation->accessible = false;
  }
  memory().accessible.clear();
}

Range require_reachable(Range range, std::string_view verb) {
  if (is_pinned(range)) return range;
  const std::string why = objection(range, running->device, running->serial);
  if (!why.empty()) fault("{} {} {}", running->work.name, verb, why);
  return allocation_near(range.data)->range();
}

size_t reachable_bytes_at(const void* address) {
  const bool reachable = device_of(address) >= 0 && objection({address, 1}, running->device, running->serial).empty();
  return reachable ? allocation_near(address)->range().bytes : 0;
}

const std::string& running_work_name() { return running->work.name; }

}  // namespace ds::sim
