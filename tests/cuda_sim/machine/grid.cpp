#include "tests/cuda_sim/machine/grid.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <new>
#include <numeric>
#include <vector>

#include "common/random.h"
#include "tests/cuda_sim/machine/checker.h"
#include "tests/cuda_sim/machine/dry_run.h"
#include "tests/cuda_sim/machine/fiber.h"
#include "tests/cuda_sim/machine/machine.h"
#include "tests/cuda_sim/machine/module.h"

namespace ds::sim {

Position position;

namespace {

struct Thread {
  uint3 index;
  Fiber* fiber = nullptr;  // from its start to its end
  Site site{};             // of the call that it waits in
  WarpCall call = WarpCall::barrier;
  unsigned mask = 0;
  int source_lane = 0;
  uint64_t value = 0, result = 0;
};

// The lanes of a warp that have reached an instruction which needs them all.
struct Meeting {
  int arrived = 0;
  WarpOperation operation = nullptr;
  Site site{};
  LaneOperands operands{};
};

bool same_place(Site a, Site b) { return a.line == b.line && (a.file == b.file || std::strcmp(a.file, b.file) == 0); }

uint3 index_in(dim3 size, uint64_t linear) {
  return {static_cast<unsigned>(linear % size.x), static_cast<unsigned>(linear / size.x % size.y),
          static_cast<unsigned>(linear / size.x / size.y)};
}

template <class Visit>
void for_each_lane(unsigned mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

// Dynamic shared memory, of exactly the size asked for, so that AddressSanitizer guards it.
class SharedBuffer {
 public:
  explicit SharedBuffer(size_t bytes) : range_{::operator new(bytes, kAlignment), bytes} {}
  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;
  ~SharedBuffer() { ::operator delete(const_cast<void*>(range_.data), kAlignment); }

  Range range() const { return range_; }

 private:
  static constexpr std::align_val_t kAlignment{16};
  Range range_;
};

class Scheduler;
Scheduler* scheduler = nullptr;

class Scheduler {
 public:
  explicit Scheduler(const Grid& grid)
      : grid_(grid),
        module_(module_of(grid.kernel)),
        dynamic_shared_(grid.shared_bytes),
        random_(RandomKey(settings().seed) / grid.number),
        threads_(size_t{grid.threads.x} * grid.threads.y * grid.threads.z) {
    for (size_t i = 0; i < threads_.size(); ++i) threads_[i].index = index_in(grid.threads, i);
  }

  void run() {
    position.block_size = grid_.threads;
    position.grid_size = grid_.blocks;
    checker::begin_launch({grid_.closure, module_.image, module_.static_shared, dynamic_shared_.range()});
    const uint64_t count = uint64_t{grid_.blocks.x} * grid_.blocks.y * grid_.blocks.z;
    if (dry_run::is_on())
      return dry_run::count_kernel(grid_.closure, count,
                                   [&](uint64_t block) { run_block(index_in(grid_.blocks, block)); });
    std::vector<uint64_t> blocks(count);
    std::iota(blocks.begin(), blocks.end(), 0);
    random_.shuffle(blocks);
    for (const uint64_t block : blocks) run_block(index_in(grid_.blocks, block));
  }

  bool is_for_ampere() const { return is_for_ampere_; }
  int lane() const { return current_ % kWarpSize; }
  void* dynamic_shared() const { return const_cast<void*>(dynamic_shared_.range().data); }

  int block_barrier(bool vote, Site site) {
    if (at_barrier_++ == 0) {
      barrier_site_ = site;
    } else if (!same_place(site, barrier_site_)) {
      fault("{}: threads wait at different barriers, {}:{} and {}:{}", running_work_name(), barrier_site_.file,
            barrier_site_.line, site.file, site.line);
    }
    votes_ += vote ? 1 : 0;
    if (at_barrier_ == threads_.size()) {
      barrier_votes_ = std::exchange(votes_, 0);
      at_barrier_ = 0;
      checker::pass_block_barrier();
      make_all_ready();
    }
    yield(*threads_[current_].fiber);
    return barrier_votes_;
  }

  uint64_t warp_call(WarpCall call, unsigned mask, uint64_t value, int source_lane, Site site) {
    if ((mask >> lane() & 1) == 0) {
      fault("{}: lane {} is not in its own mask {:#x} at {}:{}", running_work_name(), lane(), mask, site.file,
            site.line);
    }
    Thread& self = threads_[current_];
    self = {self.index, self.fiber, site, call, mask, source_lane, value};
    const int warp = current_ / kWarpSize;
    waiting_lanes_[warp] |= 1U << lane();
    if ((waiting_lanes_[warp] & mask) == mask) complete_warp_call(warp, self);
    yield(*self.fiber);
    return self.result;
  }

  void whole_warp_call(WarpOperation operation, const void* operands, Site site) {
    Thread& self = threads_[current_];
    self = {self.index, self.fiber, site, WarpCall::matrix, ~0U};
    const int warp = current_ / kWarpSize;
    waiting_lanes_[warp] |= 1U << lane();
    meetings_.resize(std::max<size_t>(meetings_.size(), warp + 1));
    Meeting& meeting = meetings_[warp];
    if (meeting.arrived++ == 0) {
      meeting.operation = operation;
      meeting.site = site;
    } else if (operation != meeting.operation || !same_place(site, meeting.site)) {
      fault("{}: lanes wait at different instructions, {}:{} and {}:{}", running_work_name(), meeting.site.file,
            meeting.site.line, site.file, site.line);
    }
    meeting.operands[lane()] = operands;
    if (meeting.arrived == kWarpSize) {
      operation(meeting.operands);
      meeting.arrived = 0;
      waiting_lanes_[warp] = 0;
      const auto scramble = static_cast<int>(random_.below(kWarpSize));  // a whole shuffle would cost too much here
      for (int i = 0; i < kWarpSize; ++i) ready_.push_back(warp * kWarpSize + (i ^ scramble));
    }
    yield(*self.fiber);
  }

  bool in_shared_memory(Range range) const {
    return dynamic_shared_.range().holds(range.data, range.bytes) ||
           module_.static_shared.holds(range.data, range.bytes);
  }

  CopiesInFlight& own_copies() {
    copies_.resize(threads_.size());
    return copies_[current_];
  }

 private:
  // Threads that never wait run one after another on the same fiber, with no switch.
  static void run_threads(Fiber& fiber) {
    Scheduler& s = *scheduler;
    for (;;) {
      s.grid_.invoke(s.grid_.closure.data);
      s.threads_[s.current_].fiber = nullptr;
      ++s.finished_;
      if (s.ready_.empty() || s.threads_[s.ready_.back()].fiber != nullptr) break;
      s.enter_next(fiber);
    }
    idle_fibers().push_back(&fiber);
    s.yield(fiber);
  }

  // Straight to the next thread, or to the host when none is ready.
  void yield(Fiber& running) {
    if (ready_.empty()) return running.pass_to(host_);
    Fiber* own = threads_[ready_.back()].fiber;
    Fiber& next = own != nullptr ? *own : take_idle_fiber();
    enter_next(next);
    running.pass_to(next);
  }

  static std::vector<Fiber*>& idle_fibers() { return immortal<std::vector<Fiber*>>(); }

  static Fiber& take_idle_fiber() {
    if (idle_fibers().empty()) return *new Fiber(run_threads);
    Fiber& fiber = *idle_fibers().back();
    idle_fibers().pop_back();
    return fiber;
  }

  void enter_next(Fiber& fiber) {
    current_ = ready_.back();
    ready_.pop_back();
    threads_[current_].fiber = &fiber;
    position.thread = threads_[current_].index;
    checker::enter_thread(current_, fiber.stack());
  }

  void make_all_ready() {
    ready_.resize(threads_.size());
    std::iota(ready_.begin(), ready_.end(), 0);
    random_.shuffle(ready_);
  }

  void run_block(uint3 index) {
    position.block = index;
    for (const Range shared : {module_.static_shared, dynamic_shared_.range()}) {
      if (shared.bytes != 0) std::memset(const_cast<void*>(shared.data), kPoison, shared.bytes);
    }
    finished_ = 0;
    make_all_ready();
    checker::begin_block();
    yield(host_);
    checker::end_block();
    if (finished_ != threads_.size()) report_deadlock();
    for (const CopiesInFlight& own : copies_) {
      if (own.started.empty() && own.committed.empty()) continue;
      fault("{}: a block ends with a copy that was never {}", running_work_name(),
            own.started.empty() ? "waited for" : "committed");
    }
  }

  // Its lanes go to the front of the line, so that one warp runs far ahead of the others.
  void complete_warp_call(int warp, const Thread& last) {
    Thread* lanes = &threads_[static_cast<size_t>(warp) * kWarpSize];
    bool same_call = true;
    uint64_t ballot = 0;
    for_each_lane(last.mask, [&](int lane) {
      same_call = same_call && lanes[lane].mask == last.mask && lanes[lane].call == last.call;
      ballot |= lanes[lane].value != 0 ? 1U << lane : 0;
    });
    if (!same_call) return;
    const size_t first = ready_.size();
    for_each_lane(last.mask, [&](int lane) {
      const int source = lanes[lane].source_lane;
      const uint64_t shuffled = (last.mask >> source & 1) != 0 ? lanes[source].value : ~uint64_t{0};
      lanes[lane].result = last.call == WarpCall::ballot ? ballot : shuffled;
      ready_.push_back(warp * kWarpSize + lane);
    });
    std::span released = std::span(ready_).subspan(first);
    random_.shuffle(released);
    waiting_lanes_[warp] &= ~last.mask;
    if (last.call == WarpCall::barrier) checker::pass_warp_barrier(warp, last.mask);
  }

  [[noreturn]] void report_deadlock() const {
    for (size_t warp = 0; warp < waiting_lanes_.size(); ++warp) {
      if (waiting_lanes_[warp] == 0) continue;
      const Thread& waiter = threads_[warp * kWarpSize + std::countr_zero(waiting_lanes_[warp])];
      fault("{}: a lane of mask {:#x} never arrives at {}:{}; in warp {} only lanes {:#x} wait", running_work_name(),
            waiter.mask, waiter.site.file, waiter.site.line, warp, waiting_lanes_[warp]);
    }
    fault("{}: only {} of {} threads reach the barrier at {}:{}", running_work_name(), at_barrier_, threads_.size(),
          barrier_site_.file, barrier_site_.line);
  }

  const Grid& grid_;
  const Module module_;
  const SharedBuffer dynamic_shared_;
  const bool is_for_ampere_ = ptx_version() >= 80;
  Random random_;
  Fiber host_;
  std::vector<Thread> threads_;
  std::vector<int> ready_;  // the last runs next
  int current_ = 0;
  size_t finished_ = 0, at_barrier_ = 0;
  int votes_ = 0, barrier_votes_ = 0;
  Site barrier_site_{};
  std::array<unsigned, kMaxBlockThreads / kWarpSize> waiting_lanes_{};
  std::vector<Meeting> meetings_;       // of each warp
  std::vector<CopiesInFlight> copies_;  // of each thread; both stay empty in a kernel that needs none
};

Scheduler& in_kernel() {
  if (scheduler == nullptr) fault("the host calls a device function");
  return *scheduler;
}

}  // namespace

size_t max_shared_bytes() { return size_t{settings().generation >= 8 ? 99U : 64U} << 10; }

int ptx_version() { return std::min(settings().generation >= 8 ? 80 : 75, settings().newest_ptx); }

void run_grid(const Grid& grid) {
  Scheduler own(grid);
  scheduler = &own;
  own.run();
  scheduler = nullptr;
}

int block_barrier(bool vote, Site site) { return in_kernel().block_barrier(vote, site); }

uint64_t warp_call(WarpCall call, unsigned mask, uint64_t value, int source_lane, Site site) {
  return in_kernel().warp_call(call, mask, value, source_lane, site);
}

void require_ampere(const char* instruction, Site site) {
  if (in_kernel().is_for_ampere()) return;
  fault("{}: {} at {}:{} needs code for compute_80, and this GPU runs compute_{}", running_work_name(), instruction,
        site.file, site.line, ptx_version());
}

bool in_shared_memory(Range range) { return in_kernel().in_shared_memory(range); }

void whole_warp_call(WarpOperation operation, const void* operands, Site site) {
  in_kernel().whole_warp_call(operation, operands, site);
}

CopiesInFlight& own_copies() { return in_kernel().own_copies(); }

int lane_index() { return in_kernel().lane(); }

void* dynamic_shared_memory() { return in_kernel().dynamic_shared(); }

}  // namespace ds::sim
