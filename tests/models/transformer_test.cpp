#include <algorithm>
#include <cmath>
#include <iterator>
#include <sstream>

#include "data/text/label_layout.h"
#include "engine/optim/schedule.h"
#include "models/transformer/network.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"
#include "tests/support/stored.h"

namespace ds::test::transformer_test {
namespace {

using nlohmann::json;

constexpr RandomKey kKey(34);
constexpr int32_t kStart = 1, kEnd = 2;

NetworkEnds ends_of(int32_t bins, int32_t classes) { return {bins, classes, 0, kStart, kEnd}; }

Transformer architecture_of(const Golden& golden) {
  Settings settings;
  for (const auto& [key, value] : golden.facts.at("config").items()) {
    std::string name = key;
    if (key != "feat_extractor" && key != "emb_trg_sharing") std::replace(name.begin(), name.end(), '_', '-');
    settings[name] = value == "None" ? "none" : value.is_string() ? value.get<std::string>() : value.dump();
  }
  return overlay<Transformer>({}, settings);
}

std::unique_ptr<Model> load_model(Stream& stream, const Golden& weights) {
  const json& config = weights.facts.at("config");
  Transformer architecture = architecture_of(weights);
  auto model =
      std::make_unique<Model>(architecture, data::FeatureOptions{.sample_rate = config.at("sample_rate")},
                              data::Labels(data::laid_out(config.at("vocabulary").get<std::vector<std::string>>(),
                                                          LabelScheme::pad_start_end)));
  EXPECT_EQ(model->parameters().weight_count(), weights.facts.at("parameters").get<int64_t>());
  load_weights(stream, model->parameters(), weights, "weight.");
  return model;
}

// The logits of the three utterances named PART.<i>, less the peer's constant last row of each.
void expect_logits_match(Context& ctx, const Model& model, const Var& encoded, const Targets& targets,
                         const Golden& golden, const char* part) {
  Doubles expected;
  for (int i = 0; i < kGoldenUtterances; ++i) {
    append(expected, golden.values(fmt::format("{}.{}.logits", part, i)));
    expected.resize(expected.size() - model.labels().size());
  }
  const Var logits =
      dynamic_cast<const TransformerNetwork&>(model.network()).teacher_forced_logits(ctx, encoded, targets);
  EXPECT_TRUE(within(logits.value().to_host(ctx.stream()), expected, golden.tolerance("outputs_max_abs")));
}

void expect_decodes_match(Context& ctx, const Model& model, const Var& encoded, const Golden& golden) {
  const auto count_words = [&](std::span<const int32_t> symbols) {
    std::istringstream text(model.labels().decode(symbols));
    return static_cast<int32_t>(std::distance(std::istream_iterator<std::string>(text), {}));
  };
  SearchInput input(ctx, encoded, {});
  const auto decode = [&](const DecodeOptions& options) {
    return as_recognizer(model.network()).search(options)->run(ctx, input, {.count_words = count_words});
  };
  const auto peers_symbols = [](const json& result) {
    return Labels(result.at("ids").begin() + 1, result.at("ids").end());
  };
  const json& utterances = golden.facts.at("utterances");
  DecodeOptions options = overlay<DecodeOptions>({}, Transformer().defaults());
  const auto greedy = decode(options);
  for (int i = 0; i < kGoldenUtterances; ++i)
    EXPECT_EQ(greedy[i].hypotheses[0].symbols(), peers_symbols(utterances[i].at("greedy")));

  options.decoder = Decoder::beam;
  for (size_t setting = 0; setting < utterances[0].at("beam").size(); ++setting) {
    options.beam_width = utterances[0].at("beam")[setting].at("width");
    options.c_weight = utterances[0].at("beam")[setting].at("c_weight");
    const auto found = decode(options);
    for (int i = 0; i < kGoldenUtterances; ++i) {
      const json& expected = utterances[i].at("beam")[setting];
      EXPECT_EQ(found[i].hypotheses[0].symbols(), peers_symbols(expected)) << expected;
      EXPECT_NEAR(found[i].hypotheses[0].score, expected.at("final_score"), golden.tolerance("outputs_max_abs"))
          << expected;
    }
  }
}

// The peer ran each utterance alone, and here they share a batch.
void expect_inference_matches(Stream& stream, const std::string& stem) {
  const Golden golden(stem);
  const auto model = load_model(stream, golden);
  data::Batch batch;
  Doubles encoded;
  for (int i = 0; i < kGoldenUtterances; ++i) {
    const Sequences features = golden.sequence(fmt::format("eval.{}.features", i));
    const json& facts = golden.facts.at("utterances").at(i);
    EXPECT_EQ(model->network().output_frames(features.lengths[0]), facts.at("encoder_frames").get<int>());
    batch.indices.push_back(i);
    append(batch.frames, features.lengths);
    append(batch.features, features.frames.values);
    batch.add_target(model->labels().encode(facts.at("text").get<std::string>()).value());
    append(encoded, golden.values(fmt::format("eval.{}.encoder_out", i)));
  }
  Context ctx(stream, Mode::inference);
  const Targets targets = targets_of(batch);
  const NetworkOutput output = model->forward(ctx, batch, &targets);
  EXPECT_TRUE(within(output.encoded.value().to_host(stream), encoded, golden.tolerance("outputs_max_abs")));
  expect_logits_match(ctx, *model, output.encoded, targets, golden, "eval");

  const Floats losses = output.losses.at(0).value().to_host(stream), hits = output.hits.to_host(stream);
  for (int i = 0; i < kGoldenUtterances; ++i) {
    const Labels gold = integers_in<int32_t>(golden.tensors, fmt::format("eval.{}.gold", i));
    const double loss = golden.facts.at("utterances").at(i).at("loss");
    EXPECT_NEAR(losses[i] / static_cast<double>(gold.size()), loss, loss * golden.tolerance("loss_rel"));
    const Doubles logits = golden.values(fmt::format("eval.{}.logits", i));
    int right = 0;
    ASSERT_EQ(output.forced_steps->length(i), batch.target_lengths[i] + 2);
    for (int32_t step = 0; step < output.forced_steps->length(i); ++step) {
      const auto row = logits.begin() + int64_t{step} * model->labels().size();
      right += std::max_element(row, row + model->labels().size()) - row == gold.at(step) ? 1 : 0;
    }
    EXPECT_EQ(hits[i], right);
  }
  expect_decodes_match(ctx, *model, output.encoded, golden);
}

void expect_training_outputs_match(Stream& stream, const Golden& weights, const Golden& golden, const char* losses) {
  const auto model = load_model(stream, weights);
  const data::Batch batch = batch_of(golden);
  const Targets targets = targets_of(batch);
  Context ctx(stream, Mode::training);
  const NetworkOutput output = model->forward(ctx, batch, &targets);
  EXPECT_TRUE(
      close(output.losses.at(0).value().to_host(stream), golden.facts.at(losses), golden.tolerance("loss_rel")));
  expect_logits_match(ctx, *model, output.encoded, targets, golden, "train");
}

void expect_training_matches(Stream& stream, const std::string& stem) {
  const Golden weights(stem), golden(stem + "_train");
  const json& config = golden.facts.at("config");
  const Transformer architecture = architecture_of(golden);
  auto rates = overlay<ScheduleOptions>({}, architecture.defaults());
  rates.lr = config.at("k_lr");
  rates.warmup_steps = config.at("warmup");
  rates.min_lr = config.at("min_lr");
  const Schedule schedule(rates, 3, architecture.noam_width(config.at("freq_bins")));
  for (int i = 0; i < 3; ++i)
    EXPECT_NEAR(schedule.lr(i, 0), golden.facts.at("optimizer").at("lr_per_step").at(i), 1e-12);

  expect_training_outputs_match(stream, weights, golden, "utterance_loss_sums_step1");
  expect_three_steps_match(stream, *load_model(stream, weights), weights, golden);
}

void expect_ragged_training_matches(Stream& stream, const std::string& stem) {
  const Golden weights(stem), golden(stem + "_ragged");
  expect_training_outputs_match(stream, weights, golden, "utterance_loss_sums");
  expect_one_step_matches(stream, *load_model(stream, weights), golden);
}

#define DS_GOLDEN_TEST(Name, check, stem) \
  TEST_P(OnEachDevice, P7TransformerNetwork##Name) { check(stream(), fixture("golden/" stem)); }
#define DS_REFERENCE_TEST(Name, check, stem)         \
  TEST_P(OnEachDevice, P7TransformerNetwork##Name) { \
    DS_REQUIRE_REFERENCE();                          \
    check(stream(), reference("golden/" stem));      \
  }

DS_GOLDEN_TEST(InfersAsThePeerDoes, expect_inference_matches, "tf_none")
DS_GOLDEN_TEST(TrainsAsThePeerDoes, expect_training_matches, "tf_none")
DS_GOLDEN_TEST(TrainsOnValidFramesOnly, expect_ragged_training_matches, "tf_none")
DS_GOLDEN_TEST(TiedInfersAsThePeerDoes, expect_inference_matches, "tf_none_tied")
DS_GOLDEN_TEST(TiedTrainsAsThePeerDoes, expect_training_matches, "tf_none_tied")
DS_REFERENCE_TEST(VggInfersAsThePeerDoes, expect_inference_matches, "tf_vgg")
DS_REFERENCE_TEST(VggTrainsAsThePeerDoes, expect_training_matches, "tf_vgg")
DS_REFERENCE_TEST(VggTrainsOnValidFramesOnly, expect_ragged_training_matches, "tf_vgg")
DS_REFERENCE_TEST(EmbInfersAsThePeerDoes, expect_inference_matches, "tf_emb")
DS_REFERENCE_TEST(EmbTrainsAsThePeerDoes, expect_training_matches, "tf_emb")
DS_REFERENCE_TEST(EmbTrainsOnValidFramesOnly, expect_ragged_training_matches, "tf_emb")

int64_t weight_count(const Transformer& architecture, int32_t classes, int32_t bins = 161) {
  ParameterStore store;
  architecture.build(Scope(store), ends_of(bins, classes));
  return store.weight_count();
}

TEST(Transformer, HasThePeersParameterCounts) {
  Transformer architecture;
  EXPECT_EQ(weight_count(architecture, 32), 15'142'272);
  apply_settings(architecture, {{"num-layers", "4"}, {"num-heads", "8"}, {"dim-inner", "2048"}});
  EXPECT_EQ(weight_count(architecture, 32), 32'340'416);
  EXPECT_EQ(weight_count(architecture, 4364), 36'776'384);
  architecture.mtlalpha = 0.3;
  EXPECT_EQ(weight_count(architecture, 32), 32'340'416 + 32 * 513);
}

TEST(Transformer, RefusesSizesThatCannotBeBuilt) {
  const auto error = [](const Settings& settings, int32_t bins) {
    return error_of<UsageError>([&] { weight_count(overlay<Transformer>({}, settings), 32, bins); });
  };
  EXPECT_THAT(error({{"dim-model", "15"}}, 161), Mentions("--dim-model", "15"));
  EXPECT_THAT(error({{"vgg-channels", "8"}}, 161), Mentions("--vgg-channels"));
  EXPECT_THAT(error({}, 3), Mentions("vgg_cnn", "4 bins"));
  EXPECT_THAT(error({{"feat_extractor", "emb_cnn"}}, 80), Mentions("emb_cnn", "81 bins"));
}

TEST(Transformer, StartsAsThePeerDoes) {
  ParameterStore store;
  Transformer().build(Scope(store), ends_of(161, 32));
  const auto largest = [&](const std::string& name) {
    const auto found = std::find_if(store.all().begin(), store.all().end(), [&](auto& p) { return p.name() == name; });
    const Floats values = found->initial_values(kKey);
    return *std::max_element(values.begin(), values.end());
  };
  EXPECT_NEAR(largest("decoder.trg_embedding.weight"), std::sqrt(6.0 / (32 + 512)), 1e-3);
  EXPECT_NEAR(largest("conv.5.weight"), std::sqrt(6.0 / (9 * (64 + 128))), 1e-3);
  EXPECT_NEAR(largest("encoder.layers.0.pos_ffn.conv_1.bias"), 1 / std::sqrt(512), 1e-3);
  EXPECT_EQ(largest("encoder.layer_norm_input.weight"), 1);
}

struct Tiny {
  static constexpr int32_t kBins = 8, kClasses = 6;

  Tiny(Stream& stream, double mtlalpha) {
    const json variants = json::parse(read_file(fixture("tiny/transformer.json")));
    auto architecture = overlay<Transformer>(variants.at("vgg_tied_ctc").get<Settings>(), {{"num-layers", "2"}});
    architecture.mtlalpha = mtlalpha;
    built = architecture.build(Scope(store), ends_of(kBins, kClasses));
    network = &dynamic_cast<const TransformerNetwork&>(*built);
    store.initialise(stream, kKey);
  }

  ParameterStore store;
  std::unique_ptr<Network> built;
  const TransformerNetwork* network;
};

TEST_P(OnEachDevice, TransformerNetworkStepsAsItIsTeacherForced) {
  const Tiny tiny(stream(), 0);
  const Sequences features = random_sequences(kKey, {9, 2, 30}, Tiny::kBins);
  Context ctx(stream(), Mode::inference);
  const auto encode = [&](const Sequences& x) { return tiny.network->forward(ctx, x.on(stream()), nullptr).encoded; };
  const auto decoder = tiny.network->start_decoding(ctx, encode(features));
  decoder->step(std::vector<Extension>{{0, kStart}, {2, kStart}});
  decoder->step(std::vector<Extension>{{0, kStart}, {1, kStart}});
  // Rows split, swap places and die, and the first utterance leaves.
  decoder->step(std::vector<Extension>{{0, 3}, {1, 4}, {1, 5}, {1, 3}});
  decoder->step(std::vector<Extension>{{0, 4}, {3, 5}, {1, 4}});
  const Floats found = decoder->step(std::vector<Extension>{{2, 3}, {1, 4}}).value().to_host(stream());

  Doubles expected;
  for (const Labels& labels : {Labels{4, 4, 3}, Labels{3, 5, 4}}) {
    const Floats logits = tiny.network->teacher_forced_logits(ctx, encode(features.only(2)), make_targets({&labels, 1}))
                              .value()
                              .to_host(stream());
    append(expected, log_softmax_of_rows({logits.end() - Tiny::kClasses, logits.end()}, Tiny::kClasses));
  }
  EXPECT_TRUE(close(found, expected, kRounding));
}

TEST_P(OnEachDevice, TransformerNetworkGivesUnfitUtterancesNoFiniteLoss) {
  const std::vector<Labels> transcripts{{3, 4}, {3}, {3, 4, 5}};
  const Targets targets = make_targets(transcripts);
  const Sequences features = random_sequences(kKey, {12, 3, 8}, Tiny::kBins);
  for (const double mtlalpha : {0.0, 0.3, 1.0}) {
    const Tiny tiny(stream(), mtlalpha);
    Context ctx(stream(), Mode::inference);
    const NetworkOutput output = tiny.network->forward(ctx, features.on(stream()), &targets);
    EXPECT_EQ(output.ctc_log_probs.defined(), mtlalpha > 0);
    EXPECT_EQ(output.hits.defined(), mtlalpha < 1);
    const std::vector<LossTerm> terms = tiny.network->loss_terms(targets);
    ASSERT_EQ(output.losses.size(), terms.size());
    EXPECT_DOUBLE_EQ(terms.back().weight, (mtlalpha < 1 ? 1 - mtlalpha : 1) / (6 + 3 * 3));
    for (int i = 0; i < 3; ++i) {
      double loss = 0;
      for (const Var& term : output.losses) loss += term.value().to_host(stream())[i];
      const bool fit = i == 0 || (i == 2 && mtlalpha == 0);
      EXPECT_EQ(std::isfinite(loss), fit) << mtlalpha << " " << i;
      EXPECT_EQ(tiny.network->why_unfit(features.lengths[i], transcripts[i]).empty(), fit) << mtlalpha << " " << i;
    }
  }
}

// Two minutes of frames and over a thousand symbols, where the peer's tables end at 4000 and 1000.
TEST_P(OnEachDevice, F23LargeTransformerNetworkHasNoLongestInput) {
  const Tiny tiny(stream(), 0);
  Context ctx(stream(), Mode::inference);
  const Var features = random_sequences(kKey, {12000}, Tiny::kBins).on(stream());
  const auto decoder = tiny.network->start_decoding(ctx, tiny.network->forward(ctx, features, nullptr).encoded);
  Var log_probs;
  for (int step = 0; step < 1100; ++step) log_probs = decoder->step(std::vector<Extension>{{0, 3}});
  double sum = 0;
  for (const float log_prob : log_probs.value().to_host(stream())) sum += std::exp(log_prob);
  EXPECT_NEAR(sum, 1, kRounding);
}

}  // namespace
}  // namespace ds::test::transformer_test
