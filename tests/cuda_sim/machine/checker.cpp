#include "tests/cuda_sim/machine/checker.h"

#include <dlfcn.h>

#include <array>
#include <cstdint>
#include <unordered_map>

#include "tests/cuda_sim/machine/dry_run.h"
#include "tests/cuda_sim/machine/grid.h"
#include "tests/cuda_sim/machine/machine.h"

namespace ds::sim {
namespace checker {
namespace {

// The clock ticks at every launch, block and barrier, so a time also tells the launch and block of an access.
struct Access {
  uint32_t time = 0;
  uint16_t thread = 0;
  bool atomic = false;
};

// Two readers that are not ordered with each other are enough: one of them differs from any later writer.
struct History {
  Access writer;
  std::array<Access, 2> readers;
};

// One history for each word. Smaller accesses that begin inside a word have pages of their own.
class Shadow {
 public:
  History& at(uintptr_t address) {
    const uintptr_t key = address / kPageBytes * kWord + address % kWord;
    Recent& recent = recent_[key * 0x9E3779B97F4A7C15U >> 56];
    if (recent.key != key) recent = {key, &pages_[key]};
    return (*recent.page)[address % kPageBytes / kWord];
  }

  void trim() {
    if (pages_.size() < kPagesKept) return;
    pages_.clear();
    recent_ = {};
  }

  static constexpr size_t kWord = 4;

 private:
  static constexpr size_t kPageBytes = 1024;
  static constexpr size_t kPagesKept = 1024;
  using Page = std::array<History, kPageBytes / kWord>;
  struct Recent {
    uintptr_t key = 0;
    Page* page = nullptr;
  };

  std::unordered_map<uintptr_t, Page> pages_;
  std::array<Recent, 256> recent_;
};

struct State {
  LaunchMemory memory;
  Range stack;
  std::array<Range, 8> reachable;  // allocations that this launch has touched lately
  size_t next_reachable = 0;
  Access now;
  uint32_t launch_time = 0, block_time = 0, barrier_time = 0;
  std::array<std::array<uint32_t, kWarpSize>, kMaxBlockThreads> warp_barrier_time{};  // the last shared with each lane
  Shadow shadow;
};

State& state() { return immortal<State>(); }

// Host code is instrumented too, and other host threads run it while this one is in a kernel.
[[gnu::tls_model("initial-exec")]] thread_local bool in_block = false;

struct Event {
  const void* address;
  bool write;
  const void* code;
};

[[noreturn]] void report(const Event& event, std::string_view problem) {
  Dl_info info{};
  dladdr(event.code, &info);
  fault("{}: {}: thread {} of block ({}, {}, {}) {} {}. For the line: addr2line -ife {} {:#x}", running_work_name(),
        problem, state().now.thread, position.block.x, position.block.y, position.block.z,
        event.write ? "writes" : "reads", event.address, info.dli_fname,
        Range{event.code}.begin() - Range{info.dli_fbase}.begin() - 1);
}

// Whether `earlier` is certain to come before the running thread's present access, on any GPU.
bool ordered(const State& s, const Access& earlier, bool shared) {
  if (earlier.time < s.block_time) return shared || earlier.time < s.launch_time;
  if (earlier.thread == s.now.thread || earlier.time < s.barrier_time) return true;
  return earlier.thread / kWarpSize == s.now.thread / kWarpSize &&
         earlier.time < s.warp_barrier_time[s.now.thread][earlier.thread % kWarpSize];
}

void require_ordered(const State& s, const Event& event, const Access& earlier, bool shared, const char* what) {
  if (ordered(s, earlier, shared) || (earlier.atomic && s.now.atomic)) return;
  report(event, fmt::format("race in {} memory with a {} by thread {} of {} block", shared ? "shared" : "global", what,
                            earlier.thread, earlier.time < s.block_time ? "another" : "the same"));
}

void record(State& s, const Event& event, uintptr_t address, bool shared) {
  History& history = s.shadow.at(address);
  require_ordered(s, event, history.writer, shared, "write");
  if (event.write) {
    for (const Access& reader : history.readers) require_ordered(s, event, reader, shared, "read");
    history.writer = s.now;
    return;
  }
  if (shared && history.writer.time < s.block_time &&
      s.shadow.at(address - address % Shadow::kWord).writer.time < s.block_time) {
    report(event, "unwritten shared memory");
  }
  history.readers[ordered(s, history.readers[0], shared) ? 0 : 1] = s.now;
}

void require_global(State& s, const Event& event, size_t bytes) {
  for (const Range& range : s.reachable) {
    if (range.holds(event.address, bytes)) return;
  }
  constexpr size_t kNear = 1024;
  for (const Range& shared : {s.memory.dynamic_shared, s.memory.static_shared}) {
    if (shared.data != nullptr && Range{event.address}.begin() - (shared.begin() - kNear) < shared.bytes + 2 * kNear) {
      report(event, "out of bounds of shared memory, or a host pointer");
    }
  }
  s.reachable[s.next_reachable++ % s.reachable.size()] =
      require_reachable({event.address, bytes}, event.write ? "writes" : "reads");
}

}  // namespace

void begin_launch(const LaunchMemory& memory) {
  State& s = state();
  s.memory = memory;
  s.reachable = {};
  s.launch_time = ++s.now.time;
  s.shadow.trim();
}

void begin_block() {
  state().block_time = ++state().now.time;
  in_block = true;
}

void end_block() { in_block = false; }

void enter_thread(int thread, Range stack) {
  State& s = state();
  s.now.thread = static_cast<uint16_t>(thread);
  s.stack = stack;
}

void pass_block_barrier() { state().barrier_time = ++state().now.time; }

void pass_warp_barrier(int warp, unsigned mask) {
  State& s = state();
  ++s.now.time;
  for (int a = 0; a < kWarpSize; ++a) {
    for (int b = 0; b < kWarpSize; ++b) {
      if ((mask >> a & mask >> b & 1) != 0) s.warp_barrier_time[warp * kWarpSize + a][b] = s.now.time;
    }
  }
}

void access(const void* address, size_t bytes, size_t alignment, bool write, const void* code) {
  if (!in_block) return;
  State& s = state();
  if (s.stack.holds(address) || Range{&position, sizeof position}.holds(address)) return;
  if (!write && (s.memory.arguments.holds(address) || s.memory.image.holds(address))) return;

  if (dry_run::is_on()) return dry_run::note_access({address, bytes}, write);

  const Event event{address, write, code};
  const Range range{address, bytes};
  if ((range.begin() & (alignment - 1)) != 0) report(event, fmt::format("misaligned access of {} bytes", bytes));
  const bool shared = s.memory.static_shared.holds(address, bytes) || s.memory.dynamic_shared.holds(address, bytes);
  if (!shared && !s.memory.image.holds(address)) require_global(s, event, bytes);
  for (uintptr_t word = range.begin(); word < range.end(); word += Shadow::kWord) record(s, event, word, shared);
}

}  // namespace checker

AtomicAccess::AtomicAccess() { checker::state().now.atomic = true; }
AtomicAccess::~AtomicAccess() { checker::state().now.atomic = false; }

}  // namespace ds::sim
