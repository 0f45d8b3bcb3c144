#include "tests/cuda_sim/machine/dry_run.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "tests/cuda_sim/machine/machine.h"

namespace ds::sim {
namespace dry_run {
namespace {

std::map<std::string, Traffic>* ledger = nullptr;

// What the sampled blocks have read, or written, through one of the kernel's pointers.
struct Footprint {
  Range allocation;
  uintptr_t lowest = UINTPTR_MAX, highest = 0;
  size_t in_this_block = 0, most_in_a_block = 0;

  // The least of two upper bounds. Blocks may share what they read, and the first and the last together always span
  // over half of a tensor.
  size_t bytes(uint64_t blocks) const { return std::min(most_in_a_block * blocks, 2 * (highest - lowest)); }
};

struct Sample {
  std::vector<uintptr_t> pointers;                             // among the arguments, sorted
  std::map<std::pair<uintptr_t, bool>, Footprint> footprints;  // by pointer, and whether written
};

Sample& sample() { return immortal<Sample>(); }

}  // namespace

bool is_on() { return ledger != nullptr; }

void count(const std::string& name, size_t bytes) {
  Traffic& traffic = (*ledger)[name];
  ++traffic.calls;
  traffic.bytes += static_cast<int64_t>(bytes);
}

bool count_copy(const std::string& name, size_t bytes, int times_moved) {
  constexpr size_t kLargestTable = size_t{1} << 20;
  if (is_on()) count(name, bytes * times_moved);
  return !is_on() || bytes <= kLargestTable;
}

void count_kernel(Range arguments, uint64_t blocks, const std::function<void(uint64_t)>& run_block) {
  Sample& s = sample() = {};
  for (const void* word : std::span(static_cast<const void* const*>(arguments.data), arguments.bytes / sizeof(void*))) {
    if (device_of(word) >= 0) s.pointers.push_back(Range{word}.begin());
  }
  std::ranges::sort(s.pointers);
  for (uint64_t block = 0; block < blocks; block += std::max<uint64_t>(blocks - 1, 1)) {
    run_block(block);
    for (auto& [key, f] : s.footprints)
      f.most_in_a_block = std::max(f.most_in_a_block, std::exchange(f.in_this_block, 0));
  }
  if (blocks > 2 && std::ranges::none_of(s.footprints, [](const auto& entry) { return entry.first.second; }))
    fault("{}: a dry run sees it write nothing; it needs the access checker", running_work_name());

  // No kernel reads, or writes, more of an allocation than there is.
  std::map<std::pair<const void*, bool>, size_t> of_allocations;
  for (const auto& [key, f] : s.footprints) {
    size_t& bytes = of_allocations[{f.allocation.data, key.second}];
    bytes = std::min(bytes + f.bytes(blocks), f.allocation.bytes);
  }
  size_t total = 0;
  for (const auto& [key, bytes] : of_allocations) total += bytes;
  count(running_work_name(), total);
}

void note_access(Range range, bool write) {
  if (device_of(range.data) < 0) return;
  Sample& s = sample();
  const auto above = std::ranges::upper_bound(s.pointers, range.begin());
  uintptr_t pointer = above == s.pointers.begin() ? 0 : above[-1];
  auto found = s.footprints.find({pointer, write});
  if (found == s.footprints.end() || !found->second.allocation.holds(range.data, range.bytes)) {
    const Range allocation = require_reachable(range, write ? "writes" : "reads");
    pointer = std::max(pointer, allocation.begin());
    found = s.footprints.try_emplace({pointer, write}, Footprint{allocation}).first;
  }
  Footprint& f = found->second;
  f.lowest = std::min(f.lowest, range.begin());
  f.highest = std::max(f.highest, range.end());
  f.in_this_block += range.bytes;
}

}  // namespace dry_run

DryRun::DryRun() { dry_run::ledger = &traffic_; }
DryRun::~DryRun() { dry_run::ledger = nullptr; }

std::map<std::string, Traffic> DryRun::take() { return std::exchange(traffic_, {}); }

}  // namespace ds::sim
