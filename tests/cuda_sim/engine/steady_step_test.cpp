// What a training step asks of the CUDA runtime. Only the simulator can count it.
#include <gtest/gtest.h>

#include "tests/cuda_sim/simulator.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::steady_step_test {
namespace {

constexpr RandomKey kKey(5);

void expect_steady_steps(const Specimen& specimen, const StepOptions& options, Precision precision = Precision::fp32) {
  const auto stream = kernels::open_stream(Device::cuda(1), {});
  const auto model = specimen.make_model(*stream, nullptr, precision);
  SoloCommunicator alone(*stream);
  WholeBatchStep step(alone, *model, options);
  if (step.loss_scale()) step.loss_scale()->factor = 64;
  // As in the trainer, each batch starts to travel during the step before its own.
  SharedBatch batch = share_batch(alone, made_up_batch(*model, {40, 33, 36}));
  const auto step_and_fetch = [&](const Lengths& lengths) {
    SharedBatch next = share_batch(alone, made_up_batch(*model, lengths));
    const std::span<const float> features = next.mine.features;
    const auto prefetch = [&] { next.prefetched = stream->prefetch(features.data(), features.size_bytes()); };
    EXPECT_TRUE(step({&batch, 1}, 1e-3, kKey, prefetch).applied);
    batch = std::move(next);
  };
  step.rehearse(batch.mine);
  const sim::Counters rehearsed = sim::counters();
  step_and_fetch({25, 38, 31});
  EXPECT_EQ((sim::counters() - rehearsed).pinned_allocations, 0);

  // Shapes that the first step did not see, as in real training.
  for (const Lengths& lengths : {Lengths{39, 27}, Lengths{30}}) {
    const sim::Counters before = sim::counters();
    step_and_fetch(lengths);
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

TEST(SteadyStep, IsAsSteadyInFp16) {
  for_each_specimen([](const Specimen& specimen) {
    // The first hybrid model samples, so its waits go uncounted.
    if (specimen.first || specimen.architecture == "hybrid") expect_steady_steps(specimen, {}, Precision::fp16);
  });
}

int64_t launches_in_a_step(const Specimen& specimen, const Lengths& lengths, Precision precision = Precision::fp32) {
  const auto stream = kernels::open_stream(Device::cuda(0), {});
  const auto model = specimen.make_model(*stream, nullptr, precision);
  SoloCommunicator alone(*stream);
  WholeBatchStep step(alone, *model, {});
  const sim::Counters before = sim::counters();
  step(made_up_batch(*model, lengths), 1e-3, kKey);
  const sim::Counters made = sim::counters() - before;
  return made.launches + made.library_calls;
}

TEST(SteadyStep, LaunchesAsRecordedAndHardlyMoreForMoreUtterances) {
  const std::string recorded = read_file(fixture("step_counts.txt"));
  for_each_aligned_specimen([&](const Specimen& specimen) {
    if (!specimen.first) return;
    const int64_t launches = launches_in_a_step(specimen, {32, 25});
    const std::string row = fmt::format("| `{}` | {} | {} |", specimen.architecture, launches,
                                        launches_in_a_step(specimen, {32, 25}, Precision::bf16));
    EXPECT_NE(recorded.find(row), std::string::npos) << "step_counts.txt should have " << row;
    // A long sum over rows takes a second launch, so there may be a few more.
    EXPECT_LE(launches_in_a_step(specimen, {32, 25, 31, 30, 29, 28}), launches * 11 / 10);
  });
}

TEST(SteadyStep, ClippingAndTheUpdateAreOneLaunchEach) {
  const auto stream = kernels::open_stream(Device::cuda(0), {});
  const auto model = first_specimen("transformer").make_model(*stream);
  Optimizer optimizer(*stream, model->parameters(), {.kind = OptimizerKind::adamw});
  const sim::Counters before = sim::counters();
  optimizer.squared_norm_parts();
  EXPECT_EQ((sim::counters() - before).launches, 1);
  optimizer.update(1e-3, 1);
  EXPECT_EQ((sim::counters() - before).launches, 2);
}

TEST(SteadyStep, APrefetchDoesNotQueueBehindTheStreamsWork) {
  const auto stream = kernels::open_stream(Device::cuda(2), {});
  const Floats values = {1, 2, 3};
  const Tensor target = Tensor::zeros(*stream, {3});
  stream->wait();
  const sim::Counters before = sim::counters();
  const auto prefetched = stream->prefetch(values.data(), target.bytes());
  stream->wait();
  EXPECT_EQ((sim::counters() - before).bytes_copied, 0);  // the simulator runs only what a wait depends on
  prefetched->copy_to(kernels::Out(target).data);
  EXPECT_EQ(target.to_host(*stream), values);
}

TEST(SteadyStep, LargeUploadsThatGrowTakeTurnsInTheBuffersOfTheLargestTwo) {
  constexpr size_t kMiB = size_t{1} << 20;
  const auto stream = kernels::open_stream(Device::cuda(0), {});
  const std::vector<char> host(20 * kMiB);
  const kernels::Buffer target = stream->allocate(host.size());
  auto present = stream->prefetch(host.data(), host.size());
  stream->prefetch(host.data(), host.size());
  stream->wait();
  const sim::Counters before = sim::counters();
  for (const size_t mib : {3, 9, 12, 17, 19, 20}) {
    present->copy_to(target.data());
    auto next = stream->prefetch(host.data(), mib * kMiB);
    stream->wait();
    present = std::move(next);
  }
  EXPECT_EQ((sim::counters() - before).device_allocations, 0);
  EXPECT_EQ((sim::counters() - before).pinned_allocations, 0);
}

// A weight of awkward size is rounded when it is first used, and the others when they are loaded.
TEST(SteadyStep, InferenceRoundsAWeightOnceUntilItChanges) {
  const auto stream = kernels::open_stream(Device::cuda(0), {});
  const auto model = first_specimen("conformer").make_model(*stream, nullptr, Precision::bf16);
  const auto launches_and_frames = [&] {
    const sim::Counters before = sim::counters();
    Context ctx = model->context(*stream, Mode::inference);
    const Floats frames =
        model->forward(ctx, made_up_batch(*model, {24}), nullptr).ctc_log_probs.value().to_host(*stream);
    return std::pair((sim::counters() - before).launches, frames);
  };
  const auto first = launches_and_frames(), second = launches_and_frames();
  EXPECT_LT(second.first, first.first);
  EXPECT_EQ(second.second, first.second);
  model->parameters().weights_changed(*stream);
  EXPECT_EQ(launches_and_frames(), first);
}

TEST(SteadyStep, TuringRefusesThePrecisionsThatItLacks) {
  const int usual = std::exchange(sim::settings().generation, 7);
  for (const Precision precision : {Precision::tf32, Precision::bf16}) {
    EXPECT_THAT(error_of<UsageError>([&] { kernels::open_stream(Device::cuda(0), {})->require(precision); }),
                Mentions(name_of(precision), "Ampere", "cuda:0"));
  }
  EXPECT_NO_THROW(kernels::open_stream(Device::cuda(0), {})->require(Precision::fp16));
  sim::settings().generation = usual;
}

}  // namespace
}  // namespace ds::test::steady_step_test
