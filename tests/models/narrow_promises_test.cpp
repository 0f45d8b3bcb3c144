// P1 to P5 in 16 bits, for networks whose widths let them store activations so.

#include "engine/comm/ranks.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::narrow_promises_test {
namespace {

constexpr RandomKey kKey(17);
using Frozen = std::function<bool(const Parameter&)>;

// A few roundings of each type. Sums in another order can tip any rounding, so no promise can be closer on a GPU.
double tolerance_of(Precision precision) { return precision == Precision::bf16 ? 3e-2 : 4e-3; }

void for_each_narrow_case(const Stream& stream, const std::function<void(const Specimen&, Precision)>& body) {
  for_each_aligned_specimen([&](const Specimen& specimen) {
    for (const Precision precision : {Precision::bf16, Precision::fp16}) {
      SCOPED_TRACE(name_of(precision));
      if (has_precision(stream, precision)) body(specimen, precision);
    }
  });
}

// A model, and steps of SGD that keep no state of their own.
struct Learner {
  Learner(Communicator& communicator, const Specimen& specimen, Precision precision, const Frozen& frozen = nullptr,
          bool recomputes = false)
      : stream(communicator.stream()),
        model(specimen.make_model(stream, frozen, precision)),
        step(communicator, *model, {.optimizer = {.momentum = 0, .max_norm = 5}, .recompute = recomputes}) {
    if (step.loss_scale()) step.loss_scale()->factor = kLossScale;
  }

  // Returns the loss.
  double learn(const Lengths& lengths) {
    const StepResult result = step(made_up_batch(*model, lengths), 0.02, kKey);
    EXPECT_TRUE(result.applied);
    scale = result.loss_scale;
    return result.loss;
  }
  Floats weights() const { return model->parameters().weights().to_host(stream); }
  Doubles gradients() const {
    Doubles values = widen(model->parameters().gradients().to_host(stream));
    for (double& value : values) value /= scale;
    return values;
  }

  static constexpr double kLossScale = 64;
  Stream& stream;
  std::unique_ptr<Model> model;
  WholeBatchStep step;
  double scale = 1;
};

struct Learnt {
  double loss = 0;
  Doubles gradients;
  Floats weights;
};

Learnt one_step(Communicator& ranks, const Specimen& specimen, Precision precision, const Frozen& frozen = nullptr) {
  Learner learner(ranks, specimen, precision, frozen);
  const double loss = learner.learn({33, 25});
  return {loss, learner.gradients(), learner.weights()};
}

// The third rank has no utterance.
TEST_P(OnEachGpu, P1EveryNetworkIn16BitsGivesTheOneRankStepOnThreeRanks) {
  RankOptions options{.timeout_seconds = 120};
  for (int rank = 0; rank < 3; ++rank) options.devices.push_back(Device::cuda(rank % kernels::survey_gpus().count));
  SoloCommunicator alone(stream());
  for_each_narrow_case(stream(), [&](const Specimen& specimen, Precision precision) {
    const Learnt expected = one_step(alone, specimen, precision);
    std::vector<Learnt> of_ranks(options.devices.size());
    run_ranks(*join_cluster(), options,
              [&](Communicator& comm) { of_ranks[comm.rank()] = one_step(comm, specimen, precision); });
    EXPECT_NEAR(of_ranks[0].loss, expected.loss, tolerance_of(precision) / 8 * expected.loss);
    EXPECT_TRUE(close_in_norm(of_ranks[0].gradients, expected.gradients, tolerance_of(precision) / 2));
    for (const Learnt& rank : of_ranks) EXPECT_TRUE(same_bits(rank.weights, of_ranks[0].weights));
  });
}

struct Frames {
  LayoutPtr layout;
  Floats scores;
};

Frames infer(Stream& stream, const Model& model, const Lengths& lengths) {
  Context ctx = model.context(stream, Mode::inference);
  const Var scores = frame_scores(model.forward(ctx, made_up_batch(model, lengths), nullptr));
  return {scores.layout(), scores.value().to_host(stream)};
}

TEST_P(OnEachGpu, P2P3P4EveryNetworkIn16BitsKeepsItsFramesAndItsDeviceAndIgnoresBatchMates) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  for_each_narrow_case(stream(), [&](const Specimen& specimen, Precision precision) {
    const auto model = specimen.make_model(stream(), nullptr, precision);
    const Lengths lengths = {8, 0, 75, 1, 2, 30};
    const Frames batch = infer(stream(), *model, lengths), alone = infer(stream(), *model, {30});
    for (int32_t i = 0; i < std::ssize(lengths); ++i)
      EXPECT_EQ(batch.layout->length(i), model->network().output_frames(lengths[i]));
    EXPECT_TRUE(
        close(std::span(batch.scores).last(alone.scores.size()), widen(alone.scores), tolerance_of(precision) / 2));
    EXPECT_TRUE(
        close(batch.scores, widen(infer(*cpu, *specimen.make_model(*cpu), lengths).scores), tolerance_of(precision)));
    EXPECT_THAT(error_of([&] { infer(*cpu, *model, {30}); }), Mentions("cpu:0", "cuda:0"));
  });
}

// The second learner starts from the first one's weights after a step, as a resumed run does, and recomputes its
// blocks.
TEST_P(OnEachGpu, P5EveryNetworkIn16BitsRepeatsResumesAndRecomputesToTheSameBits) {
  const auto other = kernels::open_stream(device(), {});
  SoloCommunicator alone(stream()), other_alone(*other);
  for_each_narrow_case(stream(), [&](const Specimen& specimen, Precision precision) {
    Learner first(alone, specimen, precision), second(other_alone, specimen, precision, nullptr, true);
    first.learn({28});
    second.model->parameters().overwrite(*other, [&](const Parameter& same) {
      return std::ranges::find(first.model->parameters().all(), same.name(), &Parameter::name)->stored(stream());
    });
    EXPECT_EQ(first.learn({24, 31}), second.learn({24, 31}));
    EXPECT_TRUE(same_bits(first.weights(), second.weights()));
  });
}

// Tensor by tensor, so that a bias cannot hide behind the weights.
std::string tensors_whose_gradients_differ(const Learner& narrow, const Learner& exact, double share = 0.02) {
  const double whole = l2_norm(exact.gradients());
  std::string names;
  auto twin = exact.model->parameters().all().begin();
  for (const Parameter& p : narrow.model->parameters().all()) {
    const Gradient& expected = twin++->var().gradient();
    if (!p.is_trained()) continue;
    const Doubles wanted = widen(expected.sum().to_host(exact.stream));
    Doubles error = widen(p.var().gradient().sum().to_host(narrow.stream));
    for (size_t i = 0; i < error.size(); ++i) error[i] = error[i] / narrow.scale - wanted[i];
    if (!(l2_norm(error) <= share * (l2_norm(wanted) + 0.01 * whole))) names += p.name() + " ";
  }
  return names;
}

// What is frozen parts some joined weights, and leaves others together.
TEST_P(OnEachGpu, EveryNetworkIn16BitsHasTheCpusGradientsWhateverIsFrozen) {
  const auto cpu = kernels::open_stream(Device::cpu(), {});
  SoloCommunicator on_gpu(stream()), on_cpu(*cpu);
  const Frozen keys = [](const Parameter& p) {
    return p.name().ends_with("k_proj.weight") || p.name().ends_with("key_linear.weight");
  };
  const Frozen matrices = [](const Parameter& p) { return p.is_linear() && !is_adapter(p.name()); };
  for_each_aligned_specimen([&](const Specimen& specimen) {
    for (const Frozen& frozen : {Frozen(), keys, matrices}) {
      // One rounding that tips a ReLU moves so small a network's gradients by several percent. A fault shows in every
      // batch.
      std::string differing = "all";
      for (int32_t length = 30; length < 34 && !differing.empty(); ++length) {
        Learner narrow(on_gpu, specimen, Precision::fp16, frozen), exact(on_cpu, specimen, Precision::fp32, frozen);
        narrow.learn({length, length - 8});
        exact.learn({length, length - 8});
        differing = tensors_whose_gradients_differ(narrow, exact);
      }
      EXPECT_EQ(differing, "");
    }
  });
}

TEST(NarrowOnTheCpu, EveryNetworkInBf16HasFp32sGradientsAndRecomputesToTheSameBits) {
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  SoloCommunicator alone(*cpu);
  for_each_aligned_specimen([&](const Specimen& specimen) {
    std::string differing = "all";
    for (int32_t length = 30; length < 34 && !differing.empty(); ++length) {
      Learner narrow(alone, specimen, Precision::bf16), exact(alone, specimen, Precision::fp32);
      Learner recomputing(alone, specimen, Precision::bf16, nullptr, true);
      for (Learner* learner : {&narrow, &exact, &recomputing}) learner->learn({length, length - 8});
      EXPECT_TRUE(same_bits(narrow.weights(), recomputing.weights()));
      differing = tensors_whose_gradients_differ(narrow, exact, 0.16);  // bf16 has three bits fewer than fp16
    }
    EXPECT_EQ(differing, "");
  });
}

}  // namespace
}  // namespace ds::test::narrow_promises_test
