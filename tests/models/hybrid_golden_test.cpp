// P7: ESPnet's weights give its outputs, gradients, updates and n-best lists, within the tolerances that each file
// states.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "engine/optim/optimizer.h"
#include "engine/train/run/options.h"
#include "models/hybrid/network.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/files.h"
#include "tests/support/golden/golden.h"
#include "tests/support/stored.h"

namespace ds::test::hybrid_golden_test {
namespace {

using nlohmann::json;

// The peer's options are ours, but for the spelling.
Hybrid architecture_of(const json& config) {
  Hybrid architecture;
  OptionList list;
  architecture.describe(list);
  for (const auto& item : config.items()) {
    std::string name = item.key();
    std::replace(name.begin(), name.end(), '_', '-');
    // NOLINTNEXTLINE(readability-container-size-empty): empty() is false of every JSON string
    if (name == "idim" || name == "odim" || name == "dtype" || name == "char-list" || item.value() == "") continue;
    list.at(name).set(item.value().is_string() ? item.value().get<std::string>() : item.value().dump());
  }
  return architecture;
}

NetworkEnds ends_of(const json& facts) {
  const int32_t classes = facts.at("config").at("odim");
  NetworkEnds ends{.feature_width = facts.at("config").at("idim"),
                   .classes = classes,
                   .blank = 0,
                   .start = classes - 1,
                   .end = classes - 1};
  if (!facts.contains("labeldist_source")) return ends;
  const json& source = facts.at("labeldist_source");
  ends.label_counts.resize(classes);
  for (const json& transcript : source.at("tokenids")) {
    for (const int32_t label : transcript.get<std::set<int32_t>>()) ++ends.label_counts[label];
  }
  // By a slip, the peer counts the end symbol once for each character of this path.
  ends.label_counts.back() = std::ssize(source.at("train_json_path").get<std::string>());
  return ends;
}

// The network of STEM_eval, with the weights and the utterances of STEM_`kind`.
struct PeerCase {
  PeerCase(Stream& on, const std::string& stem, const std::string& kind)
      : stream(on),
        golden(stem + "_" + kind),
        ends(ends_of(json::parse(read_file(stem + "_eval.json")))),
        options(architecture_of(golden.facts.at("config"))),
        network(Scope(parameters), options, ends) {
    load_weights(stream, parameters, golden, "w.");
    if (kind == "train_equal") {
      const Shape& shape = golden.tensors.entry("feats").shape;
      const Labels labels = integers_in<int32_t>(golden.tensors, "tokens");
      features = {Lengths(shape[0], shape[1]), {{shape[0] * shape[1], shape[2]}, golden.tensors.read("feats")}};
      targets = {make_layout(Lengths(shape[0], std::ssize(labels) / shape[0])), labels};
    } else {
      const data::Batch batch = batch_of(golden, "utt{}.feats", "utt{}.tokens");
      features = {batch.frames,
                  {{std::ssize(batch.features) / ends.feature_width, ends.feature_width},
                   {batch.features.begin(), batch.features.end()}}};
      targets = targets_of(batch);
    }
  }

  // The rule of all these files.
  testing::AssertionResult matches(const Floats& found, const Doubles& expected, const char* tolerance) const {
    double largest = 1e-3;
    for (const double value : expected) largest = std::max(largest, std::abs(value));
    return within(found, expected, golden.tolerance(tolerance) * largest);
  }

  Doubles of_all_utterances(const char* name) const {
    Doubles all;
    for (int i = 0; i < kGoldenUtterances; ++i) append(all, golden.values(fmt::format("utt{}.{}", i, name)));
    return all;
  }

  // The objective and its two parts, for some utterances of a pass as a batch of their own.
  Floats losses(const NetworkOutput& output, const Targets& batch, int32_t first = 0) const {
    const std::vector<LossTerm> terms = network.loss_terms(batch);
    double ctc = 0, attention = 0;
    for (size_t k = 0; k < terms.size(); ++k) {
      const Floats all = output.losses.at(k).value().to_host(stream);
      (terms[k].name == "ctc" ? ctc : attention) +=
          terms[k].weight * std::accumulate(&all[first], &all[first] + batch.layout->count(), 0.0);
    }
    return {static_cast<float>(ctc + attention), static_cast<float>(ctc / options.mtlalpha),
            static_cast<float>(attention / (1 - options.mtlalpha))};
  }

  void expect_losses(const Floats& found, const std::string& prefix, const char* tolerance) const {
    size_t i = 0;
    for (const char* name : {"loss", "loss_ctc", "loss_att"})
      EXPECT_TRUE(matches({found[i++]}, golden.values(prefix + name), tolerance)) << prefix << name;
  }

  Floats losses_and_gradients() {
    parameters.gradients().zero(stream);
    Context ctx(stream, Mode::training);
    const NetworkOutput output = network.forward(ctx, features.on(stream), &targets);
    std::vector<double> weights;
    for (const LossTerm& term : network.loss_terms(targets)) weights.push_back(term.weight);
    ctx.backward(output.losses, weights);
    return losses(output, targets);
  }

  void expect_gradients() const {
    for (const Parameter& parameter : parameters.all()) {
      const Floats found = parameter.var().gradient().sum().to_host(stream);
      const Doubles expected = golden.values("grad." + parameter.name());
      EXPECT_TRUE(parameter.name().ends_with("gvec.bias")
                      ? within(found, expected, golden.tolerance("gvec_bias_grad_abs"))
                      : matches(found, expected, "grad_tol"))
          << parameter.name();
    }
  }

  Stream& stream;
  Golden golden;
  NetworkEnds ends;
  Hybrid options;
  ParameterStore parameters;
  HybridNetwork network;
  Sequences features;
  Targets targets;
};

// The peer ran each utterance alone; here they share a batch.
void expect_inference_matches(Stream& stream, const std::string& stem) {
  const PeerCase c(stream, stem, "eval");
  const auto& entries = c.golden.tensors.entries();
  EXPECT_EQ(std::ssize(c.parameters.all()), std::count_if(entries.begin(), entries.end(), [](const auto& entry) {
              return entry.first.starts_with("w.") && !entry.first.starts_with("w.dec.att.");
            }));
  Context ctx(stream, Mode::inference);
  const NetworkOutput output = c.network.forward(ctx, c.features.on(stream), &c.targets);
  const Var logits = c.network.decoder_logits(ctx, output.encoded, c.targets);
  EXPECT_TRUE(c.matches(output.encoded.value().to_host(stream), c.of_all_utterances("enc_out"), "tol"));
  EXPECT_TRUE(c.matches(output.ctc_log_probs.value().to_host(stream), c.of_all_utterances("ctc_logp"), "tol"));
  EXPECT_TRUE(c.matches(logits.value().to_host(stream), c.of_all_utterances("dec_logits"), "tol"));
  for (int i = 0; i < kGoldenUtterances; ++i) {
    const std::string prefix = fmt::format("utt{}.", i);
    const Labels alone = integers_in<int32_t>(c.golden.tensors, prefix + "tokens");
    EXPECT_EQ(c.network.output_frames(c.features.lengths[i]), c.golden.tensors.entry(prefix + "enc_out").shape[0]);
    c.expect_losses(c.losses(output, make_targets({&alone, 1}), i), prefix, "tol");
  }
}

void expect_ragged_training_matches(Stream& stream, const std::string& stem) {
  PeerCase c(stream, stem, "train_ragged");
  c.parameters.enable_gradients(stream);
  c.expect_losses(c.losses_and_gradients(), "", "loss_tol");
  c.expect_gradients();
}

void expect_updates_match(Stream& stream, const std::string& stem) {
  PeerCase c(stream, stem, "train_equal");
  Context ctx(stream, Mode::inference);
  const Floats hits = c.network.forward(ctx, c.features.on(stream), &c.targets).hits.to_host(stream);
  EXPECT_NEAR(std::accumulate(hits.begin(), hits.end(), 0.0) / (c.targets.labels.size() + hits.size()),
              c.golden.values("acc")[0], 1e-6);

  // The peer's optimiser is this architecture's default one.
  const auto settings = overlay<TrainSettings>({}, c.options.defaults());
  Optimizer optimizer(stream, c.parameters, settings.step.optimizer);
  for (int step = 0; step < 3; ++step) {
    const Floats losses = c.losses_and_gradients();
    const Doubles parts = optimizer.squared_norm_parts().to_host<double>(stream);
    const double norm = std::sqrt(std::accumulate(parts.begin(), parts.end(), 0.0));
    EXPECT_TRUE(c.matches({losses[0]}, {c.golden.values("step_losses")[step]}, "loss_tol")) << "in step " << step;
    if (step == 0) {
      c.expect_losses(losses, "", "loss_tol");
      c.expect_gradients();
      EXPECT_TRUE(c.matches({static_cast<float>(norm)}, c.golden.values("grad_norm"), "grad_tol"));
    }
    optimizer.update(settings.lr_is_a_factor() ? 1 : settings.schedule.lr, norm);
  }
  for (const Parameter& parameter : c.parameters.all()) {
    EXPECT_TRUE(within(parameter.var().value().to_host(stream), c.golden.values("w3." + parameter.name()),
                       c.golden.tolerance("w3_abs")))
        << parameter.name();
  }
}

void expect_n_best_matches(const std::vector<Hypothesis>& found, const json& expected, double limit) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const Labels with_start = expected[i].at("yseq");
    EXPECT_EQ(found[i].symbols(), Labels(with_start.begin() + 1, with_start.end())) << "hypothesis " << i;
    EXPECT_NEAR(found[i].score, expected[i].at("score").get<double>(), limit) << "hypothesis " << i;
  }
}

void expect_searches_match(Stream& stream, const std::string& stem) {
  const PeerCase c(stream, stem, "eval");
  const json beams = json::parse(read_file(stem + "_beam.json"));
  Context ctx(stream, Mode::inference);
  SearchInput input = search_input(ctx, c.network.forward(ctx, c.features.on(stream), nullptr));
  ASSERT_EQ(beams.at("searches").size(), 7);
  for (const json& run : beams.at("searches")) {
    const json& settings = run.at("settings");
    for (const std::string kind : {"sequential", "vectorised"}) {
      const DecodeOptions options{.decoder = Decoder::beam,
                                  .search = kind == "sequential" ? SearchStyle::espnet_sequential : SearchStyle::espnet,
                                  .beam_width = settings.at("beam_size"),
                                  .nbest = settings.at("nbest"),
                                  .ctc_weight = settings.at("ctc_weight"),
                                  .penalty = settings.at("penalty"),
                                  .maxlenratio = settings.at("maxlenratio"),
                                  .minlenratio = settings.at("minlenratio")};
      const std::vector<NBest> found = c.network.search(options)->run(ctx, input, {});
      for (int i = 0; i < kGoldenUtterances; ++i) {
        SCOPED_TRACE(fmt::format("utterance {}, {} search, {}", i, kind, settings.dump()));
        expect_n_best_matches(found.at(i).hypotheses, run.at(kind).at(i), beams.at("tolerance").at("score_abs"));
      }
    }
  }
}

// The case with convolutions is too large to commit.
#define DS_HYBRID_GOLDEN_TESTS(Name, check)                                                         \
  TEST_P(OnEachDevice, P7HybridNetwork##Name) { check(stream(), fixture("golden/hybrid_blstmp")); } \
  TEST_P(OnEachDevice, P7HybridVggNetwork##Name) {                                                  \
    DS_REQUIRE_REFERENCE();                                                                         \
    check(stream(), reference("golden/hybrid_vggblstmp"));                                          \
  }

DS_HYBRID_GOLDEN_TESTS(InfersAsThePeerDoes, expect_inference_matches)
DS_HYBRID_GOLDEN_TESTS(TrainsAsThePeerDoes, expect_updates_match)
DS_HYBRID_GOLDEN_TESTS(TrainsOnValidFramesOnly, expect_ragged_training_matches)
DS_HYBRID_GOLDEN_TESTS(SearchesAsThePeerDoes, expect_searches_match)

}  // namespace
}  // namespace ds::test::hybrid_golden_test
