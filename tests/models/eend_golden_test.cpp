// P7: EEND_PyTorch's weights give its outputs, within the tolerances that each file states.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/features/feature_stream.h"
#include "engine/infer/chunk_diarizer.h"
#include "engine/infer/diarize.h"
#include "engine/ops/bce_pit_loss.h"
#include "engine/optim/schedule.h"
#include "models/eend/architecture.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/device/whole_batch_step.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"

namespace ds::test::eend_golden_test {
namespace {

using nlohmann::json;

// The rule that these files state.
::testing::AssertionResult matches(std::span<const float> found, const Doubles& expected, double tolerance) {
  double largest = 1e-3;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  return within(found, expected, tolerance * largest);
}

// From a tensor of [..., speakers] zeros and ones.
Labels masks_of(const Golden& golden, const std::string& name) {
  const Floats labels = golden.tensors.read(name);
  const int64_t speakers = golden.tensors.entry(name).shape.back();
  Labels masks(labels.size() / speakers);
  for (int64_t i = 0; i < std::ssize(labels); ++i) masks[i / speakers] |= labels[i] > 0 ? 1 << i % speakers : 0;
  return masks;
}

Doubles of_all_utterances(const Golden& golden, const std::string& prefix, const char* name) {
  Doubles all;
  for (int i = 0; i < kGoldenUtterances; ++i) append(all, golden.values(fmt::format("{}utt{}.{}", prefix, i, name)));
  return all;
}

TEST_P(OnEachDevice, P7BcePitLossMatchesThePeers) {
  const Golden golden(fixture("golden/eend_pit"));
  ASSERT_EQ(golden.facts.at("cases").size(), 6);
  for (const json& c : golden.facts.at("cases")) {
    const std::string prefix = c.at("prefix").get<std::string>() + '.';
    SCOPED_TRACE(prefix);
    const int32_t speakers = c.at("speakers");
    std::vector<Labels> masks(kGoldenUtterances);
    for (int i = 0; i < kGoldenUtterances; ++i) masks[i] = masks_of(golden, fmt::format("{}utt{}.labels", prefix, i));
    const Targets targets = make_targets(masks);
    const int32_t frames = targets.layout->total();
    const Doubles values = of_all_utterances(golden, prefix, "logits");
    const Array logits{{frames, speakers}, {values.begin(), values.end()}};

    const Gradient dlogits = Gradient::lazy(logits.shape);
    Context ctx(stream(), Mode::training);
    const Var losses = bce_pit_loss(ctx, Var(logits.on(stream()), targets.layout, dlogits), targets,
                                    Lengths(kGoldenUtterances, speakers), c.at("label_delay"));
    const Floats each = losses.value().to_host(stream());
    EXPECT_TRUE(matches(each, of_all_utterances(golden, prefix, "loss"), 1e-6));
    const float total = std::reduce(each.begin(), each.end()) / static_cast<float>(frames);
    EXPECT_TRUE(matches({&total, 1}, golden.values(prefix + "loss"), 1e-6));
    ctx.backward(losses, 1 / static_cast<float>(frames));
    EXPECT_TRUE(matches(dlogits.sum().to_host(stream()), of_all_utterances(golden, prefix, "grad"), 1e-6));
  }
}

// With the architecture's defaults, as dsengine-train has them.
template <class Options>
Options recipe_options() {
  return overlay<Options>({}, Eend().defaults());
}

Eend architecture_of(const Golden& golden) {
  const json& config = golden.facts.at("config");
  Eend architecture;
  architecture.speakers = config.at("num_speakers");
  architecture.hidden_size = config.at("hidden_size");
  architecture.heads = config.at("transformer_encoder_n_heads");
  architecture.layers = config.at("transformer_encoder_n_layers");
  architecture.feed_forward_size = config.at("dim_feedforward");
  architecture.dropout = config.at("dropout");
  return architecture;
}

std::unique_ptr<Model> model_of(Stream& stream, const Golden& golden, Eend architecture) {
  auto model = std::make_unique<Model>(architecture, recipe_options<data::FeatureOptions>(), std::nullopt);
  load_weights(stream, model->parameters(), golden, "w.");
  return model;
}

void expect_inference_matches(Stream& stream, const std::string& stem) {
  const Golden golden(stem);
  const double tolerance = golden.tolerance("tol");
  const Eend whole = architecture_of(golden);
  // A model with fewer layers shows what those give.
  for (Eend part = whole; part.layers >= 0; --part.layers) {
    const auto model = model_of(stream, golden, part);
    for (int i = 0; i < kGoldenUtterances; ++i) {
      const std::string name = fmt::format("utt{}.", i);
      const std::string layer = part.layers == 0 ? "embed" : fmt::format("layer{}_out", part.layers - 1);
      SCOPED_TRACE(name + layer);
      Context ctx(stream, Mode::inference);
      const NetworkOutput output = model->network().forward(ctx, golden.sequence(name + "feats").on(stream), nullptr);
      EXPECT_TRUE(matches(output.encoded.value().to_host(stream), golden.values(name + layer), tolerance));
      if (part.layers < whole.layers) continue;
      EXPECT_TRUE(matches(output.speaker_logits.value().to_host(stream), golden.values(name + "logits"), tolerance));
      EXPECT_TRUE(matches(speaker_activity(stream, as_diarizer(model->network()), output, {})[0].probabilities,
                          golden.values(name + "posteriors"), tolerance));
    }
  }
}

// Of tensors that are [sequences, frames, width] or [frames, width].
void add_sequences(data::Batch& batch, const Golden& golden, const std::string& prefix) {
  const Shape& shape = golden.tensors.entry(prefix + "feats").shape;
  const int64_t frames = shape[shape.size() - 2];
  const Labels masks = masks_of(golden, prefix + "labels");
  append(batch.features, golden.tensors.read(prefix + "feats"));
  for (int64_t first = 0; first < std::ssize(masks); first += frames) {
    batch.indices.push_back(std::ssize(batch.indices));
    batch.frames.push_back(static_cast<int>(frames));
    batch.add_target(std::span(masks).subspan(first, frames));
  }
}

void expect_first_step_matches(Stream& stream, const Golden& golden, const Model& model, const StepResult& result) {
  const auto loss = static_cast<float>(result.loss);
  EXPECT_TRUE(matches({&loss, 1}, golden.values("loss"), golden.tolerance("loss_tol")));
  for (const Parameter& parameter : model.parameters().all()) {
    EXPECT_TRUE(matches(parameter.var().gradient().sum().to_host(stream), golden.values("grad." + parameter.name()),
                        golden.tolerance("grad_tol")))
        << parameter.name();
  }
}

void expect_ragged_training_matches(Stream& stream, const std::string& stem) {
  const Golden golden(stem);
  const auto model = model_of(stream, golden, architecture_of(golden));
  data::Batch batch;
  for (int i = 0; i < kGoldenUtterances; ++i) add_sequences(batch, golden, fmt::format("utt{}.", i));
  Context ctx(stream, Mode::inference);
  EXPECT_TRUE(matches(model->forward(ctx, batch, nullptr).speaker_logits.value().to_host(stream),
                      of_all_utterances(golden, "", "logits"), 1e-4));
  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, *model, {});
  expect_first_step_matches(stream, golden, *model, step(batch, 0, RandomKey(0)));
}

void expect_training_matches(Stream& stream, const std::string& stem) {
  const Golden golden(stem);
  const Eend architecture = architecture_of(golden);
  const auto model = model_of(stream, golden, architecture);
  data::Batch batch;
  add_sequences(batch, golden, "");

  const json& given = golden.facts.at("optimizer");
  const bool noam = given.at("optimizer") == "noam";
  ScheduleOptions rates = noam ? recipe_options<ScheduleOptions>() : ScheduleOptions{};
  rates.lr = given.at("lr");
  if (noam) rates.warmup_steps = given.at("noam_warmup_steps");
  const Schedule schedule(rates, 3, architecture.noam_width(model->features().width()));
  const StepOptions plain_adam{.optimizer = {.kind = OptimizerKind::adam, .max_norm = 0}};

  SoloCommunicator alone(stream);
  WholeBatchStep step(alone, *model, noam ? recipe_options<StepOptions>() : plain_adam);
  Floats losses;
  for (int i = 0; i < 3; ++i) {
    EXPECT_NEAR(schedule.lr(i, 0), given.at("learning_rates_used").at(i).get<double>(), 1e-15);
    const StepResult result = step(batch, schedule.lr(i, 0), RandomKey(0));
    if (i == 0) expect_first_step_matches(stream, golden, *model, result);
    losses.push_back(static_cast<float>(result.loss));
  }
  EXPECT_TRUE(matches(losses, golden.values("step_losses"), golden.tolerance("loss_tol")));
  for (const Parameter& parameter : model->parameters().all()) {
    const Floats found = parameter.var().value().to_host(stream);
    const Doubles gradient = golden.values("grad." + parameter.name());
    Doubles expected = golden.values("w3." + parameter.name());
    // Adam turns the rounding noise in a gradient of zero into whole steps.
    for (size_t i = 0; i < found.size(); ++i) expected[i] = std::abs(gradient[i]) < 1e-6 ? found[i] : expected[i];
    EXPECT_TRUE(within(found, expected, golden.tolerance("w3_abs"))) << parameter.name();
  }
}

TEST_P(OnEachDevice, P7EendNetworkInfersAsThePeerDoes) {
  expect_inference_matches(stream(), fixture("golden/eend_3spk_eval"));
}

TEST_P(OnEachDevice, P7EendNetworkTrainsOnValidFramesOnly) {
  expect_ragged_training_matches(stream(), fixture("golden/eend_3spk_train_ragged"));
}

TEST_P(OnEachDevice, P7EendNetworkTrainsAsThePeerDoes) {
  DS_REQUIRE_REFERENCE();
  expect_training_matches(stream(), reference("golden/eend_3spk_train_equal"));
}

TEST_P(OnEachDevice, P7TwoSpeakerEendNetworkInfersAndTrainsAsThePeerDoes) {
  DS_REQUIRE_REFERENCE();
  expect_inference_matches(stream(), reference("golden/eend_2spk_eval"));
  expect_ragged_training_matches(stream(), reference("golden/eend_2spk_train_ragged"));
  expect_training_matches(stream(), reference("golden/eend_2spk_train_equal"));
}

std::string in_the_peers_format(const std::string& recording, const std::vector<data::Turn>& turns) {
  std::string text;
  for (const data::Turn& turn : turns) {
    text += fmt::format("SPEAKER {} 1 {:7.2f} {:7.2f} <NA> <NA> {} <NA>\n", recording, turn.start,
                        turn.end - turn.start, turn.speaker);
  }
  return text;
}

TEST_P(OnEachDevice, P7EendNetworkDiarizesRecordingsAsThePeerDoes) {
  DS_REQUIRE_REFERENCE();
  const Golden weights(reference("golden/eend_2spk_eval")), golden(reference("golden/eend_infer"));
  const auto model = model_of(stream(), weights, architecture_of(weights));
  const auto audio = [](const std::string& name) { return reference("golden/eend_data/wav/" + name + ".wav"); };
  const std::vector<std::string> recordings{"recA", "recB"};
  ChunkOptions options{.chunk_size = 50, .link_speakers = false, .discount_silence = false};

  for (const std::string& name : recordings) {
    data::FeatureStream features(model->features(), audio(name));
    Floats posteriors;
    diarize_chunks(stream(), *model, {.read = [&](int64_t count) { return features.read(count); }}, options,
                   [&](const Activity& chunk) { append(posteriors, chunk.probabilities); });
    EXPECT_TRUE(within(posteriors, golden.values(name + ".posteriors"), golden.tolerance("posteriors_abs"))) << name;
  }
  for (const json& c : golden.facts.at("postprocess")) {
    options.threshold = c.at("threshold");
    options.median = c.at("median");
    std::string rttm;
    for (const std::string& name : recordings)
      rttm += in_the_peers_format(name, diarize(stream(), *model, audio(name), {.chunks = options}));
    EXPECT_EQ(rttm, read_file(reference("golden/eend_checkpoint/" + c.at("rttm").get<std::string>())));
  }
}

}  // namespace
}  // namespace ds::test::eend_golden_test
