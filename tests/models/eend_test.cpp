#include <algorithm>
#include <cmath>

#include "models/eend/architecture.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/errors.h"

namespace ds::test::eend_test {
namespace {

constexpr RandomKey kKey(58);
constexpr int32_t kInputs = 6;

int64_t weight_count(const Eend& architecture) {
  ParameterStore store;
  architecture.build(Scope(store), {.feature_width = 345});
  return store.weight_count();
}

TEST(Eend, HasThePeersParameterCounts) {
  Eend architecture;
  EXPECT_EQ(weight_count(architecture), 2'719'746);
  architecture.layers = 4;
  EXPECT_EQ(weight_count(architecture), 5'349'890);
}

TEST(Eend, StartsAsThePeersModelDoes) {
  Eend architecture;
  architecture.hidden_size = 64;
  architecture.feed_forward_size = 400;
  ParameterStore store;
  architecture.build(Scope(store), {.feature_width = 345});
  std::map<std::string, Floats> values;
  for (const Parameter& parameter : store.all()) values[parameter.name()] = parameter.initial_values(kKey);

  const std::string first = "transformer_encoder.layers.0.", second = "transformer_encoder.layers.1.";
  const std::map<std::string, double> bounds{{"encoder.weight", 0.1},
                                             {"encoder.bias", 0},
                                             {first + "self_attn.in_proj_weight", std::sqrt(6.0 / 256)},
                                             {first + "self_attn.in_proj_bias", 0},
                                             {first + "self_attn.out_proj.weight", 1.0 / 8},
                                             {first + "self_attn.out_proj.bias", 0},
                                             {first + "linear1.bias", 1.0 / 8},
                                             {first + "linear2.weight", 1.0 / 20},
                                             {"decoder.weight", 0.1},
                                             {"decoder.bias", 0}};
  for (const auto& [name, bound] : bounds) {
    const auto [low, high] = std::minmax_element(values.at(name).begin(), values.at(name).end());
    EXPECT_NEAR(*low, -bound, bound / 10) << name;
    EXPECT_NEAR(*high, bound, bound / 10) << name;
  }
  for (const auto& [name, own] : values) {
    if (!name.starts_with(second)) continue;
    EXPECT_EQ(own, values.at(first + name.substr(second.size()))) << name;
  }
}

TEST(Eend, RefusesHeadsThatDoNotDivideItsWidth) {
  Eend architecture;
  architecture.heads = 3;
  EXPECT_THAT(error_of<UsageError>([&] { weight_count(architecture); }), Mentions("--hidden-size 256", "n-heads 3"));
}

Eend tiny(EendEncoder encoder, bool use_attractor) {
  Eend architecture;
  architecture.encoder = encoder;
  architecture.use_attractor = use_attractor;
  architecture.speakers = 3;
  architecture.hidden_size = encoder == EendEncoder::blstm ? 4 : 8;
  architecture.heads = 2;
  architecture.layers = 1;
  architecture.feed_forward_size = 12;
  architecture.lstm_layers = 2;
  architecture.label_delay = encoder == EendEncoder::blstm ? 1 : 0;
  architecture.attractor_loss_ratio = 0.7;
  return architecture;
}

std::unique_ptr<Model> make_model(Stream& stream, Eend architecture) {
  const data::FeatureOptions features{.front_end = &data::kReadyFeatures, .feature_width = kInputs};
  auto model = std::make_unique<Model>(architecture, features, std::nullopt);
  model->parameters().initialise(stream, kKey);
  return model;
}

// Features depend on a sequence's length alone.
data::Batch make_batch(const std::vector<Labels>& targets) {
  data::Batch batch;
  for (const Labels& target : targets) {
    const int64_t length = std::ssize(target);
    const Floats features = random_array(kKey / length, {length, kInputs}, -2, 2).values;
    batch.indices.push_back(length);
    batch.frames.push_back(static_cast<int>(length));
    batch.features.insert(batch.features.end(), features.begin(), features.end());
    batch.add_target(target);
  }
  return batch;
}

// Of 3, 0, 1 and 2 speakers.
data::Batch mixed_batch() { return make_batch({{1, 1, 1, 3, 2, 2, 4, 0}, {0, 0}, {0, 8, 8, 0}, {1, 1, 1, 5, 0, 4}}); }

double objective(Stream& stream, const Model& model, const data::Batch& batch, Mode mode) {
  std::vector<RandomKey> keys;
  keys.reserve(batch.indices.size());
  for (const int64_t index : batch.indices) keys.push_back(kKey / index);
  Context ctx(stream, mode, keys);
  const Targets targets = targets_of(batch);
  const std::vector<Var> losses = model.forward(ctx, batch, &targets).losses;
  const std::vector<LossTerm> terms = model.network().loss_terms(targets);
  double sum = 0;
  for (size_t k = 0; k < terms.size(); ++k) {
    for (const float loss : losses.at(k).value().to_host(stream)) sum += terms[k].weight * loss;
  }
  return sum;
}

void expect_gradients_match_finite_differences(Stream& stream, const Eend& architecture) {
  constexpr double kStep = 2e-3;
  const auto model = make_model(stream, architecture);
  const data::Batch batch = mixed_batch();
  SoloCommunicator alone(stream);
  WholeBatchStep(alone, *model, {})(batch, 0, kKey);
  for (const Parameter& parameter : model->parameters().all()) {
    const Tensor& tensor = parameter.var().value();
    const Floats start = tensor.to_host(stream);
    const Doubles gradient = widen(parameter.var().gradient().sum().to_host(stream));
    // Float losses are noisy, so the direction leans uphill, where the slope stands clear of the noise.
    Doubles direction = widen(random_array(kKey / parameter.name(), parameter.shape(), 0.2, 1).values);
    for (size_t i = 0; i < start.size(); ++i) direction[i] *= std::copysign(1 / std::sqrt(start.size()), gradient[i]);
    const auto loss_at = [&](double distance) {
      Floats moved = start;
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += static_cast<float>(distance * direction[i]);
      tensor.upload(stream, moved);
      return objective(stream, *model, batch, Mode::training);
    };
    const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    tensor.upload(stream, start);
    EXPECT_NEAR(dot(gradient.data(), direction.data(), std::ssize(gradient)), slope, 0.02 * std::abs(slope) + 3e-5)
        << parameter.name();
  }
}

TEST_P(OnEachDevice, BlstmEendNetworkGradientsMatchFiniteDifferences) {
  expect_gradients_match_finite_differences(stream(), tiny(EendEncoder::blstm, false));
}

TEST_P(OnEachDevice, EdaNetworkGradientsMatchFiniteDifferences) {
  expect_gradients_match_finite_differences(stream(), tiny(EendEncoder::transformer, true));
}

TEST_P(OnEachDevice, LargeBlstmEdaNetworkGradientsMatchFiniteDifferences) {
  expect_gradients_match_finite_differences(stream(), tiny(EendEncoder::blstm, true));
}

TEST_P(OnEachDevice, EdaNetworkTeachesOneAttractorMoreThanThereAreSpeakers) {
  const auto model = make_model(stream(), tiny(EendEncoder::transformer, true));
  const data::Batch batch = make_batch({{0, 0}, {0, 8, 8, 0}, {1, 5, 4}});
  const Targets targets = targets_of(batch);
  Context ctx(stream(), Mode::inference);
  const NetworkOutput output = model->forward(ctx, batch, &targets);
  const Floats existence = output.existence_logits.value().to_host(stream());
  Doubles expected(3);
  for (int s = 0; s < 3; ++s) {
    for (int k = 0; k <= s; ++k) expected[s] += std::log1p(std::exp((k < s ? -1.0 : 1.0) * existence.at(s * 3 + k)));
  }
  EXPECT_TRUE(close(output.losses.at(1).value().to_host(stream()), expected, 1e-6));
  const std::vector<LossTerm> terms = model->network().loss_terms(targets);
  EXPECT_DOUBLE_EQ(terms.at(0).weight, 1.0 / 9);
  EXPECT_DOUBLE_EQ(terms.at(1).weight, 0.7 / 6);
}

TEST_P(OnEachDevice, P4EdaNetworkShufflesASequenceAlikeInAnyBatch) {
  const auto model = make_model(stream(), tiny(EendEncoder::transformer, true));
  const auto last_of = [&](const std::vector<Labels>& targets) {
    Context ctx(stream(), Mode::inference);
    const Floats logits = model->forward(ctx, make_batch(targets), nullptr).speaker_logits.value().to_host(stream());
    return Floats(logits.end() - 27, logits.end());
  };
  EXPECT_TRUE(same_result(device(), last_of({Labels(14), {}, Labels(9)}), last_of({Labels(9)})));
}

TEST(Eend, F28TakesAnyBitsButNoMoreSpeakersThanItHas) {
  const auto stream = kernels::open_stream(Device::cpu(), {});
  for (const bool use_attractor : {false, true}) {
    const auto model = make_model(*stream, tiny(EendEncoder::blstm, use_attractor));
    const auto loss_of = [&](const Labels& target) {
      return objective(*stream, *model, make_batch({target}), Mode::inference);
    };
    EXPECT_EQ(loss_of({4, 1 << 30, 36, 0}), loss_of({1, 4, 3, 0}));
    EXPECT_FALSE(std::isfinite(loss_of({1, 2, 4, 8})));

    const Network& network = model->network();
    EXPECT_EQ(network.why_unfit(4, Labels{4, 1 << 30, 36, 0}), "");
    EXPECT_THAT(network.why_unfit(4, Labels{1, 2, 4, 8}), Mentions("4 speakers", "--num-speakers is 3"));
    EXPECT_THAT(network.why_unfit(125, Labels(500)), Mentions("125 output frames", "500 label frames"));
    EXPECT_THAT(network.why_unfit(1, Labels{1}), Mentions("--label-delay 1"));
  }
}

}  // namespace
}  // namespace ds::test::eend_test
