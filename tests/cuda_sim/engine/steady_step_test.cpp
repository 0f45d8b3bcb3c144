// What a training step asks of the CUDA runtime. Only the simulator can count it.
#include <gtest/gtest.h>

#include "engine/train/step.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"

namespace ds::test::steady_step_test {
namespace {

constexpr RandomKey kKey(5);

void expect_steady_steps(const Specimen& specimen, const StepOptions& options) {
  const auto stream = kernels::open_stream(Device::cuda(1), {});
  const auto model = specimen.make_model(*stream);
  SoloCommunicator alone(*stream);
  TrainStep step(alone, *model, options);
  step(made_up_batch(*model, {40, 33, 36}), 1e-3, kKey);

  // Shapes that the first step did not see, as in real training.
  for (const Lengths& lengths : {Lengths{25, 38, 31}, Lengths{39, 27}}) {
    const sim::Counters before = sim::counters();
    EXPECT_TRUE(step(made_up_batch(*model, lengths), 1e-3, kKey).applied);
    const sim::Counters made = sim::counters() - before;
    EXPECT_GT(made.launches, 0);
    EXPECT_EQ(made.device_allocations, 0);
    EXPECT_EQ(made.pinned_allocations, 0);
    EXPECT_EQ(made.pageable_copies, 0);
    // Scheduled sampling reads the decoder's choices back.
    if (!specimen.settings.contains("sampling-probability")) {
      EXPECT_EQ(made.host_waits, 1);
    }
  }
}

TEST(SteadyStep, AllocatesNothingCopiesNoPageableMemoryAndWaitsOnce) {
  expect_steady_steps({"deepspeech2", "", {{"hidden-size", "12"}, {"hidden-layers", "2"}, {"mel-bands", "40"}}}, {});
  for_each_specimen(
      [](const Specimen& specimen) { expect_steady_steps(specimen, {.optimizer = {.kind = OptimizerKind::adamw}}); });
}

}  // namespace
}  // namespace ds::test::steady_step_test
