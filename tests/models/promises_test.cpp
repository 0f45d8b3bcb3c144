// What every architecture must keep on one device. tests/engine/runner has the same for several.
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/infer/recognize.h"
#include "engine/model/attention_network.h"
#include "engine/runner/gather.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/specimens.h"
#include "tests/support/device/whole_batch_step.h"

namespace ds::test::promises_test {
namespace {

constexpr RandomKey kKey(21);

struct Inferred {
  LayoutPtr layout;
  int64_t width;
  Floats scores;
  Doubles losses;

  std::span<const float> frames(int32_t i) const {
    return std::span(scores).subspan(layout->offset(i) * width, layout->length(i) * width);
  }
};

Inferred infer(Stream& stream, const Model& model, const Lengths& lengths) {
  Context ctx(stream, Mode::inference);
  const data::Batch batch = made_up_batch(model, lengths);
  const Targets targets = targets_of(batch);
  const NetworkOutput output = model.forward(ctx, batch, &targets);
  const Var scores = frame_scores(output);
  return {scores.layout(), scores.cols(), scores.value().to_host(stream),
          download_output(stream, model.network(), output, &targets).losses};
}

TEST_P(OnEachDevice, P2EveryNetworksOutputFramesAreKnownBeforehand) {
  Lengths lengths(14);
  std::iota(lengths.begin(), lengths.end(), 0);
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(stream());
    const Inferred output = infer(stream(), *model, lengths);
    for (const int32_t n : lengths) EXPECT_EQ(output.layout->length(n), model->network().output_frames(n));
  });
}

void expect_same_transcripts(Stream& stream, const Model& model, const Lengths& lengths, const Settings& search) {
  const DecodeOptions options = decode_options(model, search);
  const std::vector<Recognition> together = recognize(stream, model, made_up_batch(model, lengths), options);
  for (size_t i = 0; i < lengths.size(); ++i) {
    const Recognition alone = recognize(stream, model, made_up_batch(model, {lengths[i]}), options).front();
    EXPECT_EQ(alone.texts, together[i].texts) << "for " << lengths[i] << " frames";
    if (!stream.device().is_cuda()) {
      EXPECT_EQ(alone.scores, together[i].scores);
    }
  }
}

void expect_utterances_ignore_their_batch(Stream& stream, const Model& model, const Lengths& lengths) {
  const Inferred batch = infer(stream, model, lengths);
  for (int32_t i = 0; i < std::ssize(lengths); ++i) {
    const Inferred alone = infer(stream, model, {lengths[i]});
    EXPECT_TRUE(same_result(stream.device(), alone.frames(0), batch.frames(i))) << "for " << lengths[i] << " frames";
    const auto loss = static_cast<float>(alone.losses[0]);
    if (std::isfinite(loss)) {
      EXPECT_TRUE(same_result(stream.device(), Floats{loss}, Floats{static_cast<float>(batch.losses[i])}));
    }
  }
}

TEST_P(OnEachDevice, P4EveryNetworkIgnoresBatchMates) {
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(stream());
    expect_utterances_ignore_their_batch(stream(), *model, {8, 75, 0, 1, 30});
    if (model->job() != Job::recognition) return;
    const auto* attends = dynamic_cast<const AttentionNetwork*>(&model->network());
    if (attends == nullptr) return expect_same_transcripts(stream(), *model, {8, 75, 0, 1, 30}, {});
    expect_same_transcripts(stream(), *model, {9, 0, 26},
                            {{"decoder", "beam"},
                             {"beam-width", "3"},
                             {"nbest", "2"},
                             {"ctc-weight", attends->gives_log_probs() ? "0.3" : "0"}});
  });
}

TEST_P(OnEachDevice, P6EveryNetworksSearchReportsAnOutputOfNans) {
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(stream());
    const auto* network = dynamic_cast<const RecognitionNetwork*>(&model->network());
    if (network == nullptr) return;
    Context ctx(stream(), Mode::inference);
    const NetworkOutput output = model->forward(ctx, made_up_batch(*model, {17, 18}), nullptr);
    const Var spoilt = specimen.architecture == "transducer" ? output.encoded : frame_scores(output);
    spoilt.value().slice(0, {spoilt.cols()}).upload(stream(), Floats(spoilt.cols(), std::nanf("")));
    SearchInput input = search_input(ctx, output);
    const std::vector<NBest> found = network->search({.greedy_steps = 2})->run(ctx, input, {});
    EXPECT_FALSE(found.at(0).finite);
    EXPECT_TRUE(found.at(1).finite);
  });
}

TEST_P(OnEachDevice, P4LargeDeepSpeech2GivesAShortClipTheSameBesideALongOne) {
  const Specimen large{"deepspeech2", "", {{"hidden-size", "256"}, {"hidden-layers", "2"}, {"mel-bands", "64"}}};
  expect_utterances_ignore_their_batch(stream(), *large.make_model(stream()), {80, 1500});
}

void expect_gradients_match_finite_differences(Stream& stream, Model& model) {
  constexpr double kStep = 1e-3;
  const data::Batch batch = made_up_batch(model, {33, 25, 28});
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, model, {});
  step(batch, 0, kKey);

  const Targets targets = targets_of(batch);
  const std::vector<LossTerm> terms = model.network().loss_terms(targets);
  const auto objective = [&] {
    Context ctx(stream, Mode::training, {kKey / 33, kKey / 25, kKey / 28});
    const std::vector<Var> losses = model.forward(ctx, batch, &targets).losses;
    double sum = 0;
    for (size_t k = 0; k < terms.size(); ++k) {
      for (const float loss : losses[k].value().to_host(stream)) sum += terms[k].weight * loss;
    }
    return sum;
  };
  for (const Parameter& parameter : model.parameters().all()) {
    if (!parameter.is_trained()) continue;
    const Tensor& tensor = parameter.var().value();
    const Floats start = tensor.to_host(stream);
    const Doubles gradient = widen(parameter.var().gradient().sum().to_host(stream));
    // Float losses are noisy, so the direction leans uphill, where the slope stands clear of the noise.
    Doubles direction = widen(random_array(kKey / parameter.name(), parameter.shape(), 0, 1).values);
    for (size_t i = 0; i < start.size(); ++i) direction[i] *= std::copysign(1 / std::sqrt(start.size()), gradient[i]);
    const auto loss_at = [&](double distance) {
      Floats moved = start;
      for (size_t i = 0; i < moved.size(); ++i) moved[i] += static_cast<float>(distance * direction[i]);
      tensor.upload(stream, moved);
      return objective();
    };
    const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    tensor.upload(stream, start);
    EXPECT_NEAR(dot(gradient.data(), direction.data(), std::ssize(gradient)), slope, 0.02 * std::abs(slope) + 2e-3)
        << parameter.name();
  }
}

// The simulator would take minutes over this, so there the gradients are compared with the CPU's instead.
TEST_P(OnEachDevice, LargeEveryNetworksGradientsMatchFiniteDifferences) {
  for_each_specimen([&](const Specimen& specimen) {
    expect_gradients_match_finite_differences(stream(), *specimen.make_model(stream()));
  });
}

struct Training {
  Floats losses, gradients, weights;
};

// The batches take turns, so that shapes change from step to step.
Training train(Stream& stream, const Specimen& specimen, const std::vector<Lengths>& batches, int steps,
               double lr = 0.01) {
  const auto model = specimen.make_model(stream);
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, *model, {.optimizer = {.max_norm = 5}});
  Training training;
  for (int i = 0; i < steps; ++i) {
    const StepResult result = step(made_up_batch(*model, batches[i % batches.size()]), lr, kKey / i);
    training.losses.push_back(static_cast<float>(result.loss));
  }
  training.gradients = model->parameters().gradients().to_host(stream);
  training.weights = model->parameters().weights().to_host(stream);
  return training;
}

TEST_P(OnEachDevice, TinyDeepSpeech2LearnsAlongTheCpusLossCurve) {
  const auto curve = [](Stream& on) {
    return train(on, first_specimen("deepspeech2"), {{24, 9, 17}, {16, 21}}, 30, 0.02).losses;
  };
  const Floats losses = curve(stream());
  EXPECT_LT(losses[28] + losses[29], 0.5 * (losses[0] + losses[1]));
  EXPECT_TRUE(same_result(device(), losses, curve(*kernels::open_stream(Device::cpu(), {.threads = 2})), 1e-3));
}

void expect_training_repeats(Stream& stream, const Specimen& specimen, const std::vector<Lengths>& batches, int steps) {
  const Training first = train(stream, specimen, batches, steps);
  for (const int threads : stream.device().is_cuda() ? Lengths{2} : Lengths{2, 3}) {
    const auto other = kernels::open_stream(stream.device(), {.threads = threads, .rnn_method = stream.rnn_method()});
    const Training second = train(*other, specimen, batches, steps);
    EXPECT_TRUE(same_bits(second.losses, first.losses));
    EXPECT_TRUE(same_bits(second.weights, first.weights));
  }
}

TEST_P(OnEachDevice, EveryNetworksGradientsAreTheCpus) {
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 2});
  for_each_specimen([&](const Specimen& specimen) {
    const auto gradients = [&](Stream& on) { return widen(train(on, specimen, {{33, 25, 28}}, 1).gradients); };
    EXPECT_TRUE(close_in_norm(gradients(stream()), gradients(*cpu), 1e-4));
  });
}

TEST_P(OnEachDevice, P5EveryNetworksTrainingRepeats) {
  for_each_specimen([&](const Specimen& specimen) {
    expect_training_repeats(stream(), specimen, {{40, 25}, {24, 31, 28}}, 2);
  });
}

TEST_P(OnEachGpu, P4P5RecurrentNetworksKeepTheirPromisesByEitherMethod) {
  for (const Specimen& specimen : recurrent_specimens()) {
    SCOPED_TRACE(specimen.architecture);
    by_each_rnn_method(stream(), [&] {
      expect_utterances_ignore_their_batch(stream(), *specimen.make_model(stream()), {9, 0, 17});
      expect_training_repeats(stream(), specimen, {{17, 9}}, 2);
    });
  }
}

TEST_P(OnEachDevice, P5LargeDeepSpeech2TrainingRepeats) {
  const Specimen large{
      "deepspeech2", "", {{"hidden-size", "128"}, {"hidden-layers", "2"}, {"dropout", "0.1"}, {"mel-bands", "40"}}};
  expect_training_repeats(stream(), large, {{200, 33, 120}, {64, 150}}, 3);
}

TEST_P(OnEachDevice, EveryNetworkInfersWithTheWeightsOfTheLastStep) {
  for_each_specimen([&](const Specimen& specimen) {
    const auto after_a_step = [&](bool infers_first) {
      const auto model = specimen.make_model(stream());
      SoloCommunicator alone(stream());
      WholeBatchStep step(alone, *model, {});
      if (infers_first) infer(stream(), *model, {24});
      step(made_up_batch(*model, {25}), 0.1, kKey);
      const Inferred output = infer(stream(), *model, {24});
      return std::pair(output.scores, output.losses);
    };
    EXPECT_EQ(after_a_step(true), after_a_step(false));
  });
}

TEST_P(OnEachDevice, AStepOnNanOrOnNothingLeavesNoTraceInAnyNetwork) {
  for_each_specimen([&](const Specimen& specimen) {
    const auto model = specimen.make_model(stream());
    const ParameterStore& parameters = model->parameters();
    SoloCommunicator alone(stream());
    WholeBatchStep step(alone, *model, {});
    const Floats weights = parameters.weights().to_host(stream());
    const Floats statistics = parameters.statistics().to_host(stream());
    data::Batch spoiled = made_up_batch(*model, {24, 25});
    spoiled.features[100] = std::numeric_limits<float>::quiet_NaN();
    EXPECT_FALSE(step(spoiled, 0.1, kKey).applied);
    EXPECT_EQ(step(made_up_batch(*model, {}), 0.1, kKey).loss, 0);
    EXPECT_TRUE(same_bits(parameters.weights().to_host(stream()), weights));
    EXPECT_TRUE(same_bits(parameters.statistics().to_host(stream()), statistics));
  });
}

}  // namespace
}  // namespace ds::test::promises_test
