#include "tests/cuda_sim/machine/dry_run.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "common/random.h"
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

  // Every block is taken to do as much as the busiest. But blocks may share what they read, and the sampled ones span
  // over half of what all do.
  size_t bytes(uint64_t blocks) const { return std::min(most_in_a_block * blocks, 2 * (highest - lowest)); }
};

struct Sample {
  std::vector<uintptr_t> pointers;                             // among the arguments, sorted
  std::map<std::pair<uintptr_t, bool>, Footprint> footprints;  // by pointer, and whether written
};

Sample& sample() { return immortal<Sample>(); }

// By a kernel's name, its number of blocks, and the size of each allocation that it is given. Layers repeat these.
using Counted = std::map<std::pair<std::string, std::vector<size_t>>, size_t>;

// The first few and the last few, since they bound most spans, and others from all over the grid.
std::set<uint64_t> blocks_to_sample(uint64_t blocks) {
  constexpr uint64_t kAtEachEnd = 8, kBetween = 32;
  std::set<uint64_t> chosen;
  for (uint64_t i = 0; i < std::min(blocks, kAtEachEnd); ++i) chosen.insert({i, blocks - 1 - i});
  Random random(RandomKey{blocks});
  for (uint64_t i = 0; i < kBetween; ++i) chosen.insert(random.below(static_cast<int64_t>(blocks)));
  return chosen;
}

size_t sample_kernel(uint64_t blocks, const std::function<void(uint64_t)>& run_block) {
  Sample& s = sample();
  for (const uint64_t block : blocks_to_sample(blocks)) {
    run_block(block);
    for (auto& [key, f] : s.footprints)
      f.most_in_a_block = std::max(f.most_in_a_block, std::exchange(f.in_this_block, 0));
  }
  if (std::ranges::none_of(s.footprints, [](const auto& entry) { return entry.first.second; }) && blocks > 2)
    fault("{}: a dry run sees it write nothing; it needs the access checker", running_work_name());

  // No kernel reads, or writes, more of an allocation than there is.
  std::map<std::pair<const void*, bool>, size_t> of_allocations;
  for (const auto& [key, f] : s.footprints) {
    size_t& bytes = of_allocations[{f.allocation.data, key.second}];
    bytes = std::min(bytes + f.bytes(blocks), f.allocation.bytes);
  }
  size_t total = 0;
  for (const auto& [key, bytes] : of_allocations) total += bytes;
  return total;
}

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
  std::vector<size_t> sizes = {blocks};
  for (const void* word : std::span(static_cast<const void* const*>(arguments.data), arguments.bytes / sizeof(void*))) {
    const size_t bytes = reachable_bytes_at(word);
    if (bytes == 0) continue;
    s.pointers.push_back(Range{word}.begin());
    sizes.push_back(bytes);
  }
  std::ranges::sort(s.pointers);
  const auto [counted, is_new] = immortal<Counted>().try_emplace({running_work_name(), std::move(sizes)});
  if (is_new) counted->second = sample_kernel(blocks, run_block);
  count(running_work_name(), counted->second);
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
