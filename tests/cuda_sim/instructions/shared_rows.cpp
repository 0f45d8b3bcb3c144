// The rules for the 16-byte rows of ldmatrix and cp.async, and the bookkeeping of cp.async.
#include "tests/cuda_sim/machine/grid.h"
#include "tests/cuda_sim/machine/machine.h"
#include "tests/cuda_sim/shim/instructions.h"

namespace ds::sim {
namespace {

[[noreturn]] void refuse_row(const char* instruction, const char* problem, Site site) {
  fault("{}: {} at {}:{} is given {}", running_work_name(), instruction, site.file, site.line, problem);
}

void require_aligned_row(const char* instruction, const void* row, Site site) {
  if (Range{row}.begin() % sizeof(uint4) != 0) refuse_row(instruction, "a row that is not aligned to 16 bytes", site);
}

}  // namespace

void require_shared_row(const char* instruction, const void* row, Site site) {
  require_ampere(instruction, site);
  require_aligned_row(instruction, row, site);
  if (!in_shared_memory({row, sizeof(uint4)})) refuse_row(instruction, "a row outside shared memory", site);
}

void start_copy(AsyncCopy copy, Site site) {
  require_shared_row("cp.async", copy.to, site);
  require_aligned_row("cp.async", copy.from, site);
  if (copy.from != nullptr && in_shared_memory({copy.from, sizeof(uint4)})) {
    refuse_row("cp.async", "a source in shared memory", site);
  }
  own_copies().started.push_back(copy);
}

void commit_copies() {
  CopiesInFlight& own = own_copies();
  own.committed.insert(own.committed.end(), own.started.begin(), own.started.end());
  own.started.clear();
}

AsyncCopy take_committed_copy() {
  std::vector<AsyncCopy>& committed = own_copies().committed;
  if (committed.empty()) return {};
  const AsyncCopy copy = committed.back();
  committed.pop_back();
  return copy;
}

}  // namespace ds::sim
