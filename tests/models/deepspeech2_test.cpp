#include <cmath>
#include <limits>
#include <numeric>

#include "engine/decode/greedy.h"
#include "engine/train/step.h"
#include "models/deepspeech2/architecture.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"

namespace ds::test {
namespace {

constexpr RandomKey kKey(21);
constexpr int32_t kClasses = 5;

int64_t weight_count(const DeepSpeech2& architecture) {
  ParameterStore store;
  architecture.build(Scope(store), {.feature_width = 161, .classes = 29, .blank = 0});
  return store.weight_count();
}

TEST(DeepSpeech2, HasThePeersParameterCounts) {
  DeepSpeech2 architecture;
  EXPECT_EQ(weight_count(architecture), 41'187'968);
  architecture.cell = RnnCell::lstm;
  EXPECT_EQ(weight_count(architecture), 54'823'168);
  architecture.hidden_size = 1024;
  EXPECT_EQ(weight_count(architecture), 86'618'400);
  architecture.cell = RnnCell::gru;
  architecture.hidden_size = 256;
  architecture.hidden_layers = 3;
  EXPECT_EQ(weight_count(architecture), 4'250'656);
}

DeepSpeech2 tiny(RnnCell cell = RnnCell::gru, bool bidirectional = true) {
  DeepSpeech2 architecture;
  architecture.cell = cell;
  architecture.bidirectional = bidirectional;
  architecture.hidden_size = 10;
  architecture.hidden_layers = 2;
  architecture.lookahead_context = 3;
  architecture.dropout = 0.1;
  architecture.conv_channels = {3, 2};
  architecture.conv_freq_kernels = {5, 3};
  architecture.conv_time_kernels = {5, 3};
  return architecture;
}

std::vector<DeepSpeech2> tiny_variants() { return {tiny(), tiny(RnnCell::lstm, false), tiny(RnnCell::tanh)}; }

std::unique_ptr<Model> make_model(Stream& stream, DeepSpeech2 architecture, int mel_bands = 12) {
  auto model = std::make_unique<Model>(architecture,
                                       data::FeatureOptions{.kind = data::FeatureKind::log_mel, .mel_bands = mel_bands},
                                       data::Labels({"_", "a", "b", "c", "d"}, 0));
  model->parameters().initialise(stream, kKey);
  return model;
}

// An utterance's features and transcript depend on its length alone. It has a label for every eight frames.
data::Batch make_batch(const Model& model, const Lengths& lengths) {
  data::Batch batch{.frames = lengths};
  for (const int32_t length : lengths) {
    batch.indices.push_back(length);
    const Floats features = random_array(kKey / length, {length, model.features().width()}, -2, 2).values;
    batch.features.insert(batch.features.end(), features.begin(), features.end());
    batch.target_lengths.push_back(length / 8);
    Random random(kKey / "labels" / length);
    for (int i = 0; i < length / 8; ++i) batch.targets.push_back(static_cast<int>(1 + random.below(kClasses - 1)));
  }
  return batch;
}

Var infer(Stream& stream, const Model& model, const Lengths& lengths) {
  Context ctx(stream, Mode::inference);
  return model.forward(ctx, make_batch(model, lengths), nullptr).frames;
}

TEST_P(OnEachDevice, P2OutputFramesAreKnownBeforehand) {
  Lengths lengths(14);
  std::iota(lengths.begin(), lengths.end(), 0);
  DeepSpeech2 uneven = tiny();
  uneven.conv_time_kernels = {4, 2};
  uneven.conv_time_strides = {3, 2};
  for (const DeepSpeech2& architecture : {tiny(), uneven}) {
    const auto model = make_model(stream(), architecture);
    const Var log_probs = infer(stream(), *model, lengths);
    for (const int32_t n : lengths) EXPECT_EQ(log_probs.layout()->length(n), model->network().output_frames(n));
  }
  const auto halving = make_model(stream(), tiny());
  for (const int32_t n : lengths) EXPECT_EQ(halving->network().output_frames(n), (n + 1) / 2);
}

void expect_utterances_ignore_their_batch(Stream& stream, const Model& model, const Lengths& lengths) {
  const Var batch = infer(stream, model, lengths);
  const Floats all = batch.value().to_host(stream);
  for (int32_t i = 0; i < std::ssize(lengths); ++i) {
    const Floats alone = infer(stream, model, {lengths[i]}).value().to_host(stream);
    const auto in_batch =
        std::span(all).subspan(batch.layout()->offset(i) * kClasses, batch.layout()->length(i) * kClasses);
    EXPECT_TRUE(same_result(stream.device(), alone, in_batch)) << "for " << lengths[i] << " frames";
    EXPECT_EQ(decode_greedy(alone, kClasses, 0).labels, decode_greedy(in_batch, kClasses, 0).labels);
  }
}

TEST_P(OnEachDevice, P4DeepSpeech2IgnoresBatchMates) {
  for (const DeepSpeech2& architecture : tiny_variants()) {
    expect_utterances_ignore_their_batch(stream(), *make_model(stream(), architecture), {8, 75, 0, 1, 30});
  }
}

TEST_P(OnEachDevice, P4LargeDeepSpeech2GivesAShortClipTheSameBesideALongOne) {
  DeepSpeech2 architecture;
  architecture.hidden_size = 256;
  architecture.hidden_layers = 2;
  expect_utterances_ignore_their_batch(stream(), *make_model(stream(), architecture, 64), {80, 1500});
}

TEST_P(OnEachDevice, DeepSpeech2GradientsMatchFiniteDifferences) {
  constexpr double kStep = 1e-3;
  for (const DeepSpeech2& architecture : tiny_variants()) {
    const auto model = make_model(stream(), architecture);
    const data::Batch batch = make_batch(*model, {17, 9, 12});
    SoloCommunicator alone(stream());
    TrainStep step(alone, *model, {});
    step(batch, 0, kKey);

    const auto mean_loss = [&] {
      Context ctx(stream(), Mode::training, {kKey / 17, kKey / 9, kKey / 12});
      const Targets targets{make_layout(batch.target_lengths), batch.targets};
      const Floats losses = model->forward(ctx, batch, &targets).losses[0].value().to_host(stream());
      return std::accumulate(losses.begin(), losses.end(), 0.0) / 3;
    };
    for (const Parameter& parameter : model->parameters().all()) {
      if (parameter.role() != Parameter::Role::weight) continue;
      const Tensor& tensor = parameter.var().value();
      const Floats start = tensor.to_host(stream());
      const Doubles gradient = widen(parameter.var().gradient().sum().to_host(stream()));
      // Float losses are noisy, so the direction leans uphill, where the slope stands clear of the noise.
      Doubles direction = widen(random_array(kKey / parameter.name(), parameter.shape(), 0, 1).values);
      for (size_t i = 0; i < start.size(); ++i) direction[i] *= std::copysign(1 / std::sqrt(start.size()), gradient[i]);
      const auto loss_at = [&](double distance) {
        Floats moved = start;
        for (size_t i = 0; i < moved.size(); ++i) moved[i] += static_cast<float>(distance * direction[i]);
        tensor.upload(stream(), moved);
        return mean_loss();
      };
      const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      tensor.upload(stream(), start);
      EXPECT_NEAR(dot(gradient.data(), direction.data(), std::ssize(gradient)), slope, 0.02 * std::abs(slope) + 2e-3)
          << parameter.name();
    }
  }
}

struct Training {
  Floats losses, weights;
};

// Two batches take turns, so that shapes change from step to step.
Training train(Stream& stream, const DeepSpeech2& architecture, int mel_bands, const std::vector<Lengths>& batches,
               int steps) {
  const auto model = make_model(stream, architecture, mel_bands);
  SoloCommunicator alone(stream);
  TrainStep step(alone, *model, {.optimizer = {.max_norm = 5}});
  Training training;
  for (int i = 0; i < steps; ++i) {
    const StepResult result = step(make_batch(*model, batches[i % batches.size()]), 0.01, kKey / i);
    training.losses.push_back(static_cast<float>(result.loss));
  }
  training.weights = model->parameters().weights().to_host(stream);
  return training;
}

TEST_P(OnEachDevice, TinyDeepSpeech2LearnsAlongTheCpusLossCurve) {
  const auto curve = [](Stream& on) { return train(on, tiny(), 12, {{24, 9, 17}, {16, 21}}, 30).losses; };
  const Floats losses = curve(stream());
  EXPECT_LT(losses[28] + losses[29], 0.5 * (losses[0] + losses[1]));
  EXPECT_TRUE(same_result(device(), losses, curve(*kernels::open_stream(Device::cpu(), {.threads = 2})), 1e-3));
}

TEST_P(OnEachDevice, P5LargeDeepSpeech2TrainingRepeats) {
  DeepSpeech2 architecture;
  architecture.hidden_size = 128;
  architecture.hidden_layers = 2;
  architecture.dropout = 0.1;
  const auto run = [&](Stream& on) { return train(on, architecture, 40, {{200, 33, 120}, {64, 150}}, 3); };
  const Training first = run(stream());
  for (const int threads : {2, 3}) {
    const Training second = run(*kernels::open_stream(device(), {.threads = threads}));
    EXPECT_TRUE(same_bits(second.losses, first.losses));
    EXPECT_TRUE(same_bits(second.weights, first.weights));
  }
}

TEST_P(OnEachDevice, InferenceUsesTheWeightsOfTheLastStep) {
  const auto after_a_step = [&](bool infers_first) {
    const auto model = make_model(stream(), tiny());
    SoloCommunicator alone(stream());
    TrainStep step(alone, *model, {});
    if (infers_first) infer(stream(), *model, {20});
    step(make_batch(*model, {24, 9}), 0.1, kKey);
    return infer(stream(), *model, {20}).value().to_host(stream());
  };
  EXPECT_TRUE(same_bits(after_a_step(true), after_a_step(false)));
}

TEST_P(OnEachDevice, AStepOnNanOrOnNothingLeavesNoTrace) {
  const auto model = make_model(stream(), tiny());
  const ParameterStore& parameters = model->parameters();
  SoloCommunicator alone(stream());
  TrainStep step(alone, *model, {});
  const Floats weights = parameters.weights().to_host(stream());
  const Floats statistics = parameters.statistics().to_host(stream());
  data::Batch spoiled = make_batch(*model, {24, 9});
  spoiled.features[100] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_FALSE(step(spoiled, 0.1, kKey).applied);
  EXPECT_EQ(step(make_batch(*model, {}), 0.1, kKey).loss, 0);
  EXPECT_TRUE(same_bits(parameters.weights().to_host(stream()), weights));
  EXPECT_TRUE(same_bits(parameters.statistics().to_host(stream()), statistics));
}

}  // namespace
}  // namespace ds::test
