// Every network at the precisions below fp32, and the loss scale of fp16.
#include <limits>

#include "engine/comm/ranks.h"
#include "kernels/base/cpu/amx.h"
#include "kernels/peak/peak.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::precision_test {
namespace {

constexpr RandomKey kKey(33);

std::vector<Precision> for_training(Device device) {
  return device.is_cuda() ? std::vector{Precision::bf16, Precision::fp16} : std::vector{Precision::bf16};
}

Floats loss_curve(const Specimen& specimen, Device device, Precision precision, int steps, int threads = 1) {
  const auto stream = kernels::open_stream(device, {.threads = threads});
  const auto model = specimen.make_model(*stream, nullptr, precision);
  SoloCommunicator alone(*stream);
  WholeBatchStep step(alone, *model, {.optimizer = {.kind = OptimizerKind::adam, .max_norm = 5}});
  if (step.loss_scale()) step.loss_scale()->factor = 1024;  // fewer first tries for the simulator
  Floats losses;
  for (int i = 0; i < steps; ++i) {
    const StepResult result = step(made_up_batch(*model, {25, 24}), 4e-3, kKey);
    EXPECT_TRUE(result.applied);
    losses.push_back(static_cast<float>(result.loss));
  }
  return losses;
}

TEST_P(OnEachDevice, EveryNetworkIn16BitsFollowsTheFp32LossCurve) {
  constexpr int kSteps = 8;
  for_each_specimen([&](const Specimen& specimen) {
    if (!specimen.first) return;
    const Floats exact = loss_curve(specimen, Device::cpu(), Precision::fp32, kSteps);
    const double fall = exact.front() - exact.back();
    ASSERT_GT(fall, 0.05 * exact.front());
    for (const Precision precision : for_training(device())) {
      const Floats losses = loss_curve(specimen, device(), precision, kSteps);
      EXPECT_TRUE(within(losses, widen(exact), 0.05 * fall)) << name_of(precision);
      EXPECT_FALSE(same_bits(losses, exact)) << name_of(precision);
    }
  });
}

TEST(Precisions, P5EveryNetworkRepeatsInBf16OnAnyThreads) {
  for_each_specimen([](const Specimen& specimen) {
    EXPECT_TRUE(same_bits(loss_curve(specimen, Device::cpu(), Precision::bf16, 3, 3),
                          loss_curve(specimen, Device::cpu(), Precision::bf16, 3, 1)));
  });
}

Floats frames_of(Stream& stream, const Model& model, const Lengths& lengths) {
  Context ctx = model.context(stream, Mode::inference);
  return frame_scores(model.forward(ctx, made_up_batch(model, lengths), nullptr)).value().to_host(stream);
}

void expect_near_fp32_alone_or_in_a_batch(const Specimen& specimen, Device device,
                                          const std::vector<Precision>& precisions) {
  const auto stream = kernels::open_stream(device, {.threads = 2});
  const Floats exact = frames_of(*stream, *specimen.make_model(*stream), {24});
  for (const Precision precision : precisions) {
    SCOPED_TRACE(name_of(precision));
    const auto model = specimen.make_model(*stream, nullptr, precision);
    const double tolerance = precision == Precision::bf16 || precision == Precision::int8 ? 5e-2 : 1e-2;
    const Floats alone = frames_of(*stream, *model, {24}), batch = frames_of(*stream, *model, {31, 24});
    EXPECT_TRUE(close(alone, widen(exact), tolerance));
    EXPECT_FALSE(same_bits(alone, exact));
    EXPECT_TRUE(same_result(device, std::span(batch).last(alone.size()), alone, tolerance));
  }
}

TEST_P(OnEachDevice, P4EveryNetworkInfersNearFp32AtEachPrecisionAloneOrInABatch) {
  for_each_specimen([&](const Specimen& specimen) {
    if (device().is_cuda() && !specimen.first) return;
    expect_near_fp32_alone_or_in_a_batch(
        specimen, device(), {Precision::bf16, Precision::fp16, device().is_cuda() ? Precision::tf32 : Precision::int8});
  });
}

// Hardware that has AMX takes it in all the other tests.
TEST(Precisions, P4AndP5HoldOnTheModelOfAmx) {
  const kernels::cpu::Amx before = kernels::cpu::amx_in_use();
  kernels::cpu::use_amx(kernels::cpu::Amx::model);
  for_each_specimen([](const Specimen& specimen) {
    if (!specimen.first) return;
    const Floats losses = loss_curve(specimen, Device::cpu(), Precision::bf16, 2, 3);
    EXPECT_TRUE(same_bits(losses, loss_curve(specimen, Device::cpu(), Precision::bf16, 2, 1)));
    EXPECT_TRUE(close(losses, widen(loss_curve(specimen, Device::cpu(), Precision::fp32, 2)), 2e-2));
    expect_near_fp32_alone_or_in_a_batch(specimen, Device::cpu(), {Precision::bf16, Precision::int8});
  });
  kernels::cpu::use_amx(before);
}

// Such as the projected codes of distances, which it keeps for the longest utterance so far.
TEST(Precisions, P4WhatAModelKeepsBetweenBatchesChangesNoBit) {
  const auto stream = kernels::open_stream(Device::cpu(), {});
  for_each_specimen([&](const Specimen& specimen) {
    for (const Precision precision : {Precision::fp32, Precision::int8}) {
      const auto used = specimen.make_model(*stream, nullptr, precision);
      for (const int32_t length : {30, 57, 24}) {
        const auto fresh = specimen.make_model(*stream, nullptr, precision);
        EXPECT_TRUE(same_bits(frames_of(*stream, *used, {length}), frames_of(*stream, *fresh, {length})));
      }
    }
  });
}

TEST_P(OnEachDevice, OnlyTrainedWeightsOfANetworkHaveMasters) {
  const auto is_frozen = [](const Parameter& p) { return p.name().starts_with("encoder.layers.0"); };
  const auto model = first_specimen("conformer").make_model(stream(), is_frozen, Precision::bf16);
  SoloCommunicator alone(stream());
  WholeBatchStep step(alone, *model, {});
  ASSERT_TRUE(step(made_up_batch(*model, {25, 24}), 0.1, kKey).applied);
  const auto untrained = first_specimen("conformer").make_model(stream());
  int narrow = 0;
  for (size_t i = 0; i < model->parameters().all().size(); ++i) {
    const Parameter &p = model->parameters().all()[i], &first = untrained->parameters().all()[i];
    const bool is_narrow = p.var().value().dtype() == DType::bf16;
    narrow += is_narrow ? 1 : 0;
    EXPECT_TRUE(!is_narrow || (p.frozen() && p.is_linear())) << p.name();
    if (!p.frozen()) continue;
    EXPECT_TRUE(same_bits(p.stored(stream()).fetch().floats(), first.stored(stream()).fetch().floats())) << p.name();
  }
  EXPECT_GE(narrow, 7) << "a GPU keeps weights of awkward sizes in f32";
}

TEST_P(OnEachDevice, ADeviceRefusesThePrecisionsThatItLacks) {
  const Precision lacking = device().is_cuda() ? Precision::int8 : Precision::tf32;
  EXPECT_THAT(error_of<UsageError>([&] { first_specimen("conformer").make_model(stream(), nullptr, lacking); }),
              Mentions(name_of(lacking), device().name()));
}

struct Scaled {
  StepResult result;
  Floats weights, statistics;
};

// One step of each rank, from a given loss scale.
std::vector<Scaled> fp16_step(int ranks, double factor, const Lengths& lengths, float first_feature = 0) {
  std::vector<Scaled> of_ranks(ranks);
  RankOptions options{.timeout_seconds = 120};
  for (int rank = 0; rank < ranks; ++rank) options.devices.push_back(Device::cuda(rank % kernels::survey_gpus().count));
  run_ranks(*join_cluster(), options, [&](Communicator& comm) {
    const auto model = first_specimen("deepspeech2").make_model(comm.stream(), nullptr, Precision::fp16);
    WholeBatchStep step(comm, *model, {.optimizer = {.max_norm = 5}});
    step.loss_scale() = LossScale{.factor = factor};
    data::Batch batch = made_up_batch(*model, lengths);
    batch.features[0] = first_feature;
    const StepResult result = step(batch, 0.1, kKey);
    EXPECT_EQ(step.loss_scale().value_or(LossScale()).factor, result.applied ? result.loss_scale : factor);
    of_ranks[comm.rank()] = {result, model->parameters().weights().to_host(comm.stream()),
                             model->parameters().statistics().to_host(comm.stream())};
  });
  return of_ranks;
}

TEST_P(OnEachDevice, P1AnFp16NetworksOverflowLowersEveryRanksScaleAndLosesNoBatch) {
  if (!device().is_cuda()) {
    const auto model = first_specimen("deepspeech2").make_model(stream(), nullptr, Precision::fp16);
    SoloCommunicator alone(stream());
    EXPECT_THAT(error_of<UsageError>([&] { WholeBatchStep(alone, *model, {}); }), Mentions("fp16 is for inference"));
    return;
  }
  // The second rank has no utterance, and so no overflow of its own.
  const std::vector<Scaled> ranks = fp16_step(2, 0x1p19, {17});
  const double found = ranks[0].result.loss_scale;
  ASSERT_LT(found, 0x1p19);
  const Scaled direct = fp16_step(1, found, {17})[0];
  for (const Scaled& rank : ranks) {
    EXPECT_TRUE(rank.result.applied);
    EXPECT_EQ(rank.result.loss_scale, found);
    EXPECT_TRUE(same_bits(rank.weights, direct.weights));
    EXPECT_TRUE(same_bits(rank.statistics, direct.statistics));
  }
  EXPECT_FALSE(fp16_step(1, 1024, {17}, std::numeric_limits<float>::quiet_NaN())[0].result.applied);
}

TEST(LossScale, DoublesAfterEnoughStepsAndStaysWithinItsBounds) {
  LossScale scale{.factor = 2, .steps_at_factor = 7};
  EXPECT_TRUE(scale.halve());
  EXPECT_FALSE(scale.halve());
  for (int64_t i = 1; i < LossScale::kStepsToGrow; ++i) scale.count_step();
  EXPECT_EQ(scale.factor, 1);
  scale.count_step();
  EXPECT_EQ(scale.factor, 2);
  for (int64_t i = 0; i < 30 * LossScale::kStepsToGrow; ++i) scale.count_step();
  EXPECT_EQ(scale.factor, LossScale::kLargest);
}

TEST_P(OnEachDevice, ThePeakKernelDoesEveryMultiplyAddThatItIsCreditedWith) {
  const Array start = random_array(kKey, {2 * kernels::kPeakUnit});
  const Tensor x = start.on(stream());
  kernels::launch(stream(), kernels::MultiplyAddRounds{.rounds = 5, .factor = 2, .term = 1, .x = x});
  Doubles expected = widen(start.values);
  for (double& value : expected) value = 32 * value + 31;
  EXPECT_TRUE(close(x.to_host(stream()), expected, 1e-6));
}

}  // namespace
}  // namespace ds::test::precision_test
