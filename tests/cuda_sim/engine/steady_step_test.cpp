// What a training step asks of the CUDA runtime. Only the simulator can count it.
#include <gtest/gtest.h>

#include "engine/train/step.h"
#include "models/deepspeech2/architecture.h"
#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/arrays.h"

namespace ds::test {
namespace {

constexpr RandomKey kKey(5);

data::Batch two_label_batch(const Model& model, const Lengths& lengths) {
  data::Batch batch{.frames = lengths};
  for (const int32_t length : lengths) {
    const Floats features = random_array(kKey / length, {length, model.features().width()}).values;
    batch.features.insert(batch.features.end(), features.begin(), features.end());
    batch.indices.push_back(length);
    batch.targets.insert(batch.targets.end(), {1, 2});
    batch.target_lengths.push_back(2);
  }
  return batch;
}

void expect_steady_steps(DeepSpeech2 architecture, const StepOptions& options) {
  architecture.hidden_size = 12;
  architecture.hidden_layers = 2;
  architecture.dropout = 0.1;
  const auto stream = kernels::open_stream(Device::cuda(1), {});
  Model model(architecture, {}, data::Labels({"_", "a", "b"}, 0));
  model.parameters().initialise(*stream, kKey);
  SoloCommunicator alone(*stream);
  TrainStep step(alone, model, options);
  step(two_label_batch(model, {24, 17, 20}), 1e-3, kKey);

  // Shapes that the first step did not see, as in real training.
  for (const Lengths& lengths : {Lengths{9, 22, 15}, Lengths{23, 11}}) {
    const sim::Counters before = sim::counters();
    EXPECT_TRUE(step(two_label_batch(model, lengths), 1e-3, kKey).applied);
    const sim::Counters made = sim::counters() - before;
    EXPECT_GT(made.launches, 0);
    EXPECT_EQ(made.device_allocations, 0);
    EXPECT_EQ(made.pinned_allocations, 0);
    EXPECT_EQ(made.pageable_copies, 0);
    EXPECT_EQ(made.host_waits, 1);
  }
}

TEST(SteadyStep, AllocatesNothingCopiesNoPageableMemoryAndWaitsOnce) {
  expect_steady_steps({}, {});

  DeepSpeech2 other;
  other.cell = RnnCell::lstm;
  other.bidirectional = false;
  other.conv_freq_kernels = other.conv_time_kernels = {3, 3};
  expect_steady_steps(other, {.optimizer = {.kind = OptimizerKind::adamw}});
}

}  // namespace
}  // namespace ds::test
