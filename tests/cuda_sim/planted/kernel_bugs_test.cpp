// Each planted kernel bug, what each build says about it, and that none objects to its correct twin.
#include <cstdio>
#include <cstdlib>

#include "tests/cuda_sim/planted/support.h"

namespace ds::sim::planted::kernel_bugs_test {
namespace {

constexpr const char* kWrong = "the result is wrong";
constexpr const char* kUnseen = nullptr;

struct Bug {
  const char* name;
  Kernel* kernel;
  const char *plain, *checked, *asan;  // patterns of what each build prints
  unsigned blocks = 1;

  const char* symptom() const { return build() == Build::plain ? plain : build() == Build::checked ? checked : asan; }
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

std::vector<Bug> all_bugs() {
  const char* different = "barriers_in_branches: threads wait at different barriers, .*kernels.cu:[0-9]+ and";
  const char* skipped = "only 32 of 64 threads reach the barrier at .*kernels.cu";
  const char* missing_lane = "never arrives at .*kernels.cu:[0-9]+; in warp 1 only lanes 0xfffffeff wait";
  const char* past = "write_past_the_end .*out of bounds.* offset 256 of an allocation of 256 bytes";
  const char* before = "out of bounds.* offset -4 of";
  const char* bounds = "out of bounds";
  const char* uncommitted = "ends with a copy that was never committed";
  const char* odd_copy = "cp.async at .*kernels.cu:[0-9]+ is given a row that is not aligned to 16 bytes";
  const char* odd_row = "ldmatrix at .*kernels.cu:[0-9]+ is given a row that is not aligned to 16 bytes";
  const char* global_row = "ldmatrix at .* is given a row outside shared memory";
  const char* absent = "never arrives at .*kernels.cu:[0-9]+; in warp 0 only lanes 0xfffffeff wait";
  const char* apart = "lanes wait at different instructions, .*kernels.cu:[0-9]+ and";
#define DS_BUG(kernel) #kernel, kernel
  return {
      {DS_BUG(barrier_before_reading), kWrong, "unwritten shared memory", kWrong},
      {DS_BUG(barrier_before_overwriting), kWrong, "race in shared memory with a write by thread", kWrong},
      {DS_BUG(barrier_between_lanes), kUnseen, "race in shared memory", kUnseen},
      {DS_BUG(barriers_in_branches), different, different, different},
      {DS_BUG(barrier_in_a_branch), skipped, skipped, skipped},
      {DS_BUG(lane_leaves_early), missing_lane, missing_lane, missing_lane},
      {DS_BUG(shuffle_from_outside_the_mask), kWrong, kWrong, kWrong},
      {DS_BUG(write_past_the_end), past, past, past},
      {DS_BUG(write_before_the_start), before, before, "use-after-poison"},
      {DS_BUG(write_far_past_the_end), bounds, bounds, bounds},
      {DS_BUG(read_past_the_end), bounds, "reads out of bounds", bounds},
      {DS_BUG(read_before_the_start), kUnseen, before, "use-after-poison"},
      {DS_BUG(dynamic_shared_overrun), kUnseen, "out of bounds of shared memory", "heap-buffer-overflow"},
      {DS_BUG(static_shared_overrun), kUnseen, kUnseen, "index 64 out of bounds"},
      {DS_BUG(unwritten_shared), kWrong, "unwritten shared memory", kWrong},
      {DS_BUG(misaligned_double), kUnseen, "misaligned access of 8 bytes", "misaligned address"},
      {DS_BUG(misaligned_float4), kUnseen, kUnseen, "misaligned address"},
      {DS_BUG(missing_atomic), kUnseen, "race in shared memory", kUnseen},
      {DS_BUG(blocks_share_an_output), kUnseen, "race in global memory .* of another block", kUnseen, kCount},
      {DS_BUG(shared_memory_of_an_earlier_block), kWrong, "unwritten shared memory", kWrong, kCount},
      {DS_BUG(read_before_the_wait), kWrong, "race in shared memory", kWrong},
      {DS_BUG(wait_without_a_barrier), kWrong, "race in shared memory", kWrong},
      {DS_BUG(wait_without_a_commit), uncommitted, uncommitted, uncommitted},
      {DS_BUG(misaligned_copy), odd_copy, odd_copy, odd_copy},
      {DS_BUG(swapped_half), kWrong, kWrong, kWrong},
      {DS_BUG(misaligned_row), odd_row, odd_row, odd_row},
      {DS_BUG(row_in_global_memory), global_row, global_row, global_row},
      {DS_BUG(lane_misses_a_product), absent, absent, absent},
      {DS_BUG(products_in_branches), apart, apart, apart},
  };
#undef DS_BUG
}

std::vector<Bug> bugs_this_build_sees() {
  std::vector<Bug> bugs = all_bugs();
  std::erase_if(bugs, [](const Bug& bug) { return bug.symptom() == kUnseen; });
  return bugs;
}

bool computes_rightly(const Bug& bug, bool planted) {
  const TestStream stream;
  const DeviceArray x(stream, ramp()), y;
  launch(bug.kernel, bug.blocks, kCount / bug.blocks, kCount * sizeof(float), stream, planted, x, y);
  Floats expected = ramp();
  std::reverse(expected.begin(), expected.end());
  if (bug.kernel == missing_atomic) expected.assign(kCount, kCount * (kCount + 1) / 2.0F);
  return y.read(stream) == expected;
}

void die_if_wrong(const Bug& bug) {
  if (computes_rightly(bug, /*planted=*/true)) return;
  std::fputs(kWrong, stderr);
  std::_Exit(1);
}

class PlantedBug : public SimulatorTest, public ::testing::WithParamInterface<Bug> {};
class CorrectTwin : public PlantedBug {};

TEST_P(PlantedBug, IsCaught) { EXPECT_DEATH(die_if_wrong(GetParam()), GetParam().symptom()); }

TEST_P(CorrectTwin, RaisesNoAlarm) {
  for (settings().seed = 0; settings().seed < 10; ++settings().seed) {
    EXPECT_TRUE(computes_rightly(GetParam(), /*planted=*/false)) << "seed " << settings().seed;
  }
}

INSTANTIATE_TEST_SUITE_P(Kernel, PlantedBug, ::testing::ValuesIn(bugs_this_build_sees()),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Kernel, CorrectTwin, ::testing::ValuesIn(all_bugs()), ::testing::PrintToStringParamName());

using Launch = SimulatorTest;

TEST_F(Launch, WarpCallsFollowTheProgrammingGuide) {
  const TestStream stream;
  const DeviceArray y(kCount * kWarpResults);
  launch(warp_calls, 1, kCount, 0, stream, y);
  const Floats results = y.read(stream);
  const auto row = [&](int thread) {
    return Floats(&results[thread * kWarpResults], &results[thread * kWarpResults] + kWarpResults);
  };
  EXPECT_EQ(row(0), (Floats{3, 0, 5, 0, 7, 1, 22}));
  EXPECT_EQ(row(17), (Floats{19, 17, 22, 17, 7, 1, 22}));
  EXPECT_EQ(row(60), (Floats{59, 58, 60, 52, 16, 0, 22}));
}

TEST_F(Launch, RunsEveryThreadOfAThreeDimensionalGridOnce) {
  const TestStream stream;
  const size_t threads = size_t{2 * 3 * 4} * (5 * 7 * 2);
  const DeviceArray y(stream, Floats(threads, 0));
  launch(count_threads, {2, 3, 4}, {5, 7, 2}, 0, stream, y);
  EXPECT_EQ(y.read(stream), Floats(threads, 1));
}

TEST_F(Launch, RefusesAnEmptyOrOversizedGrid) {
  const TestStream stream;
  const DeviceArray y(stream, Floats(1024, 0));
  const auto status = [&](dim3 blocks, dim3 threads) { return launch(count_threads, blocks, threads, 0, stream, y); };
  EXPECT_EQ(status(0, 32), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status(1, {32, 0}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status({1, 65536}, 1), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status(1, {33, 32}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(status(1, {1, 1, 65}), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidConfiguration);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(status(1, {4, 4, 64}), cudaSuccess);
  EXPECT_EQ(y.read(stream), Floats(1024, 1));
}

TEST_F(Launch, LargeSharedMemoryMustBeAskedForOnEachDevice) {
  const auto status = [](size_t bytes) {
    const TestStream stream;
    const DeviceArray x, y;
    return launch(copy, 1, kCount, bytes, stream, x, y);
  };
  const auto grant = [](int bytes) {
    return cudaFuncSetAttribute(reinterpret_cast<const void*>(copy), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                bytes);
  };
  EXPECT_EQ(status(49'152), cudaSuccess);
  EXPECT_EQ(status(49'153), cudaErrorInvalidValue);
  cudaSetDevice(1);
  EXPECT_EQ(grant(99 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(grant(99 * 1024), cudaSuccess);
  settings().generation = 7;
  EXPECT_EQ(grant(64 * 1024 + 1), cudaErrorInvalidValue);
  EXPECT_EQ(grant(60'000), cudaSuccess);
  EXPECT_EQ(status(60'000), cudaSuccess);
  cudaSetDevice(0);
  EXPECT_EQ(status(60'000), cudaErrorInvalidValue);
}

TEST_F(Launch, MatrixInstructionsNeedAnAmpereAndCodeForIt) {
  const auto multiply = [] { computes_rightly({.kernel = swapped_half}, /*planted=*/false); };
  settings().newest_ptx = 75;
  EXPECT_DEATH(multiply(), "needs code for compute_80");
  settings().newest_ptx = 80;
  settings().generation = 7;
  EXPECT_DEATH(multiply(), "needs code for compute_80");
}

}  // namespace
}  // namespace ds::sim::planted::kernel_bugs_test
