#include "engine/train/step/freezing.h"

#include <cmath>

#include "engine/comm/ranks.h"
#include "engine/nn/layers.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/stored.h"

namespace ds::test::freezing_test {
namespace {

constexpr RandomKey kKey(31);

using Chosen = std::function<bool(const Parameter&)>;
using Tensors = std::map<std::string, Floats>;

struct Outcome {
  Tensors before, after, gradients;
  double gradient_norm = 0;
};

Tensors values_of(const Model& model, Stream& stream) {
  Tensors values;
  for (const Parameter& p : model.parameters().all()) values[p.name()] = p.var().value().to_host(stream);
  return values;
}

Outcome one_step(Communicator& ranks, const Specimen& specimen, const Chosen& frozen) {
  Stream& stream = ranks.stream();
  const auto model = specimen.make_model(stream, frozen);
  Outcome outcome{.before = values_of(*model, stream)};
  WholeBatchStep step(ranks, *model, {.optimizer = {.weight_decay = 0.1}, .bucket_size = 200});
  outcome.gradient_norm = step(made_up_batch(*model, {33, 25}), 0.01, kKey).gradient_norm;
  outcome.after = values_of(*model, stream);
  for (const Parameter& p : model->parameters().all()) {
    if (p.is_trained()) outcome.gradients[p.name()] = p.var().gradient().sum().to_host(stream);
    if (p.frozen()) {
      EXPECT_TRUE(same_bits(outcome.after[p.name()], outcome.before[p.name()])) << p.name();
    }
  }
  return outcome;
}

// Those that `names` has, end to end.
Doubles joined(const Tensors& tensors, const Tensors& names) {
  Doubles all;
  for (const auto& [name, unused] : names) all.insert(all.end(), tensors.at(name).begin(), tensors.at(name).end());
  return all;
}

// About half of the layers, or of the single tensors. Statistics are always frozen, so that the forward pass is the
// same.
Chosen random_half(int trial) {
  return [trial](const Parameter& p) {
    const std::string_view name = p.name();
    const RandomKey key = kKey / trial / (trial % 2 == 0 ? name.substr(0, name.rfind('.')) : name);
    return p.role() == Parameter::Role::statistic || key.bits() % 2 == 0;
  };
}

TEST_P(OnEachDevice, FrozenTensorsKeepTheirBitsAndTheOthersTheirGradients) {
  SoloCommunicator alone(stream());
  for_each_specimen([&](const Specimen& specimen) {
    if (device().is_cuda() && !specimen.first) return;
    const Outcome whole =
        one_step(alone, specimen, [](const Parameter& p) { return p.role() == Parameter::Role::statistic; });
    for (int trial = 0; trial < (device().is_cuda() ? 1 : 8); ++trial) {
      const Outcome part = one_step(alone, specimen, [&](const Parameter& p) {
        return p.name() != whole.gradients.rbegin()->first && random_half(trial)(p);  // something must be left
      });
      const Doubles expected = joined(whole.gradients, part.gradients);
      EXPECT_TRUE(close_in_norm(joined(part.gradients, part.gradients), expected, 1e-4)) << "in trial " << trial;
      const double norm = std::sqrt(dot(expected.data(), expected.data(), std::ssize(expected)));
      EXPECT_NEAR(part.gradient_norm, norm, 1e-4 * norm);
    }
  });
}

TEST_P(OnEachDevice, P1FrozenLayersGiveTheOneRankStepOnThreeRanks) {
  SoloCommunicator alone(stream());
  for_each_specimen([&](const Specimen& specimen) {
    if (!specimen.first) return;
    const Chosen frozen = [](const Parameter& p) { return p.role() == Parameter::Role::weight && random_half(0)(p); };
    const Outcome one = one_step(alone, specimen, frozen);
    const std::vector<Device> devices =
        device().is_cuda() ? std::vector(3, device()) : std::vector{Device::cpu(0), Device::cpu(1), Device::cpu(2)};
    run_ranks(*join_cluster(), {.devices = devices}, [&](Communicator& ranks) {
      const Outcome mine = one_step(ranks, specimen, frozen);
      EXPECT_TRUE(close_in_norm(joined(mine.gradients, one.gradients), joined(one.gradients, one.gradients), 1e-4));
      EXPECT_TRUE(close_in_norm(joined(mine.after, one.after), joined(one.after, one.after), 1e-4));
    });
  });
}

TEST_P(OnEachDevice, AFrozenBatchNormIsTheLinearMapOfItsRunningStatistics) {
  ParameterStore store;
  const BatchNorm norm(Scope(store).frozen() / "norm", 1);
  const Linear head(Scope(store) / "head", 1, 1, Bias::no);
  const std::map<std::string, float> values = {
      {"norm.weight", 3}, {"norm.bias", 1}, {"norm.running_mean", 2}, {"norm.running_var", 4}, {"head.weight", 1}};
  store.load(stream(), from_floats([&](const Parameter& p) { return Floats{values.at(p.name())}; }));
  store.enable_gradients(stream());

  Context ctx(stream(), Mode::training);
  const Tensor input = Tensor::from_host(stream(), {2, 1}, Floats{4, 8});
  EXPECT_FALSE(norm(ctx, Var(input)).gradient().wanted()) << "nothing below it is trained, so it is not on the tape";
  const Var x(input, nullptr, Gradient::lazy({2, 1}));
  const Var y = head(ctx, norm(ctx, x));
  ctx.backward(y, 1.0F);
  EXPECT_TRUE(close_in_norm(widen(y.value().to_host(stream())), Doubles{4, 10}, 1e-5));
  EXPECT_TRUE(close_in_norm(widen(x.gradient().sum().to_host(stream())), Doubles{1.5, 1.5}, 1e-5));
  EXPECT_EQ(store.all()[2].var().value().to_host(stream()), Floats{2});
}

TEST(Freezing, APatternNamesWholePartsOfAName) {
  const auto frozen_by = [](const std::vector<std::string>& patterns) {
    ParameterStore store;
    for (const int layer : {1, 2, 10}) Linear(Scope(store) / "rnns" / layer, 2, 2, Bias::yes);
    const Linear head(Scope(store) / "fc", 2, 2, Bias::no);
    freeze(store, patterns);
    return name_tensors(store, &Parameter::frozen);
  };
  EXPECT_EQ(frozen_by({}), "");
  EXPECT_EQ(frozen_by({"rnns.1"}), "rnns.1.*");
  EXPECT_EQ(frozen_by({"rnns."}), "rnns.*");
  EXPECT_EQ(frozen_by({"rnns.[1-2],fc"}), "rnns.1.*, rnns.2.*, fc.*");
  EXPECT_EQ(frozen_by({"*.bias", "rnns.2.weight"}), "rnns.1.bias, rnns.2.*, rnns.10.bias");
  EXPECT_THROW(frozen_by({"rnn"}), UsageError);
  EXPECT_THROW(frozen_by({"*"}), UsageError);
}

}  // namespace
}  // namespace ds::test::freezing_test
