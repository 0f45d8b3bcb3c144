#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "kernels/base/cpu/matrix.h"
#include "kernels/base/cpu/thread_pool.h"
#include "kernels/base/stream.h"

namespace ds::kernels {

// Work is done when it is issued, so there is never anything to wait for.
class CpuStream final : public Stream {
 public:
  CpuStream(Device device, const StreamOptions& options);

  void require(Precision precision) const override;
  std::string warning_about(Precision precision) const override;
  Precision fastest_safe_precision(bool training) const override;
  std::string_view unit_for(Precision precision) const override;
  DType type_for_weight(Precision precision, DType stored, int64_t rows, int64_t cols) const override;
  DType factor_type(Precision precision) const override;
  std::string hardware() const override;
  void upload(void* to, const void* host, size_t bytes) override { copy(to, host, bytes); }
  void download(void* host, const void* from, size_t bytes) override { copy(host, from, bytes); }
  void copy(void* to, const void* from, size_t bytes) override;
  void zero(void* to, size_t bytes) override;
  void wait() override {}

  int threads() const { return workers_.threads(); }

  // Calls task(index) for each index below `count`, in any order.
  template <class Task>
  void parallel_for(int64_t count, const Task& task) {
    workers_.run(count, [&](int64_t index, int /*thread*/) { task(index); });
  }

  // Calls task(index, scratch), where scratch is `floats` uninitialised floats that no other running task has.
  template <class Task>
  void parallel_for_with_scratch(int64_t count, int64_t floats, const Task& task) {
    const int64_t stride = cpu::round_up(floats, cpu::kLineFloats);
    const Buffer scratch = allocate_array<float>(std::min<int64_t>(count, threads()) * stride);
    workers_.run(count, [&](int64_t index, int thread) { task(index, scratch.as<float>() + thread * stride); });
  }

  // Calls task(range) on pieces of [0, count), for light work on items of `item_size` elements each.
  template <class Task>
  void parallel_ranges(int64_t count, int64_t item_size, const Task& task) {
    const cpu::Split pieces =
        cpu::Split::at_most({0, count}, cpu::ceil_div(kTaskElements, std::max<int64_t>(item_size, 1)));
    parallel_for(pieces.count(), [&](int64_t index) { task(pieces[index]); });
  }

  // About the least element-wise work that is worth handing to another thread.
  static constexpr int64_t kTaskElements = 16384;

 private:
  cpu::ThreadPool workers_;
};

}  // namespace ds::kernels
