// The hybrid model's variants and options that no golden file covers.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "models/hybrid/network.h"
#include "models/hybrid/sampling.h"
#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"
#include "tests/support/stored.h"

namespace ds::test::hybrid_test {
namespace {

constexpr RandomKey kKey(77);
constexpr int32_t kBins = 5, kClasses = 7, kEnd = kClasses - 1;

Hybrid architecture_of(const Settings& settings) {
  Hybrid architecture;
  apply_settings(architecture, settings);
  return architecture;
}

NetworkEnds ends_of(int32_t bins, int32_t classes) {
  return {.feature_width = bins, .classes = classes, .blank = 0, .start = classes - 1, .end = classes - 1};
}

// A small network with seeded weights, and a batch for it.
struct Tiny {
  Tiny(Stream& on, Settings settings) : stream(on) {
    settings.insert({{"elayers", "2"},
                     {"eunits", "4"},
                     {"eprojs", "6"},
                     {"adim", "5"},
                     {"dunits", "4"},
                     {"aconv-chans", "2"},
                     {"aconv-filts", "2"},
                     {"vgg-channels", "2,3"}});
    built = architecture_of(settings).build(Scope(parameters), ends_of(kBins, kClasses));
    for (const Parameter& p : parameters.all())
      values[p.name()] = random_array(kKey / p.name(), p.shape(), -0.6, 0.6).values;
    load();
    parameters.enable_gradients(stream);
  }

  const HybridNetwork& network() const { return dynamic_cast<const HybridNetwork&>(*built); }
  void load() {
    parameters.load(stream, from_floats([&](const Parameter& p) { return values.at(p.name()); }));
  }
  Context context(Mode mode) const { return {stream, mode, {kKey / 0, kKey / 1, kKey / 2}}; }
  Var encode(Context& ctx) const { return built->forward(ctx, features.on(stream), nullptr).encoded; }

  Floats logits(Mode mode) const {
    Context ctx = context(mode);
    return network().decoder_logits(ctx, encode(ctx), targets).value().to_host(stream);
  }

  // It also adds into the gradients.
  double objective() const {
    Context ctx = context(Mode::training);
    const std::vector<Var> losses = built->forward(ctx, features.on(stream), &targets).losses;
    std::vector<double> weights;
    double total = 0;
    for (const LossTerm& term : built->loss_terms(targets)) {
      for (const float loss : losses.at(weights.size()).value().to_host(stream)) total += term.weight * loss;
      weights.push_back(term.weight);
    }
    ctx.backward(losses, weights);
    return total;
  }

  Stream& stream;
  ParameterStore parameters;
  std::unique_ptr<Network> built;
  std::map<std::string, Floats> values;
  Sequences features = random_sequences(kKey, {17, 30, 9}, kBins);
  Targets targets = make_targets(std::vector<Labels>{{2, 3}, {4, 4, 1, 5}, {}});
};

std::vector<Settings> variants() {
  return {{{"etype", "blstm"}, {"atype", "dot"}, {"dropout-rate", "0.2"}, {"dropout-rate-decoder", "0.2"}},
          {{"etype", "grup"},
           {"subsample", "2_1_3"},
           {"last-tanh", "true"},
           {"atype", "add"},
           {"mtlalpha", "0"},
           {"context-residual", "true"}},
          {{"etype", "bgru"},
           {"atype", "location"},
           {"dlayers", "3"},
           {"context-residual", "true"},
           {"dropout-rate-decoder", "0.3"},
           {"lsm-type", "unigram"},
           {"lsm-weight", "0.2"}}};
}

class HybridNetworkTest : public testing::Test {
 protected:
  std::unique_ptr<Stream> cpu_ = kernels::open_stream(Device::cpu(), {});
};

TEST_F(HybridNetworkTest, M2HasThePeersParameterCount) {
  ParameterStore parameters;
  architecture_of(
      {{"etype", "vggblstmp"}, {"eunits", "320"}, {"subsample", "1_2_2_1_1"}, {"atype", "location"}, {"dunits", "300"}})
      .build(Scope(parameters), ends_of(83, 52));
  EXPECT_EQ(parameters.weight_count(), 15'074'243);
}

TEST_F(HybridNetworkTest, GradientsMatchFiniteDifferences) {
  constexpr double kStep = 0.01;
  for (const Settings& variant : variants()) {
    Tiny tiny(*cpu_, variant);
    tiny.objective();
    std::map<std::string, Doubles> gradients;
    for (const Parameter& p : tiny.parameters.all())
      gradients[p.name()] = widen(p.var().gradient().sum().to_host(*cpu_));
    for (const Parameter& p : tiny.parameters.all()) {
      const Floats origin = tiny.values.at(p.name());
      const Doubles direction = widen(random_array(kKey / "direction", p.shape()).values);
      const auto objective_at = [&](double distance) {
        for (size_t i = 0; i < origin.size(); ++i)
          tiny.values[p.name()][i] = static_cast<float>(origin[i] + distance * direction[i]);
        tiny.load();
        return tiny.objective();
      };
      const double slope = (objective_at(kStep) - objective_at(-kStep)) / (2 * kStep);
      EXPECT_NEAR(dot(gradients[p.name()].data(), direction.data(), std::ssize(direction)), slope,
                  2e-4 + 3e-3 * std::abs(slope))
          << p.name() << " of " << variant.at("etype");
      tiny.values[p.name()] = origin;
    }
  }
}

// Each step has every utterance twice and goes on from the second copy, after giving the first a wrong symbol.
TEST_P(OnEachDevice, HybridNetworkStepsAsItIsTaught) {
  for (const Settings& variant : variants()) {
    Tiny tiny(stream(), variant);
    tiny.targets = make_targets(std::vector<Labels>{{2, 3}, {4, 1}, {5, 5}});
    const Doubles taught = log_softmax_of_rows(widen(tiny.logits(Mode::inference)), kClasses);
    Context ctx = tiny.context(Mode::inference);
    const auto decoder = tiny.network().start_decoding(ctx, tiny.encode(ctx));
    for (int32_t step = 0; step < 3; ++step) {
      std::vector<Extension> rows;
      for (int32_t u = 0; u < 3; ++u) {
        const int32_t parent = step == 0 ? u : 2 * u + 1;
        rows.insert(rows.end(), {{parent, 0}, {parent, step == 0 ? kEnd : tiny.targets.of(u)[step - 1]}});
      }
      const Floats found = decoder->step(rows).value().to_host(stream());
      for (int32_t u = 0; u < 3; ++u) {
        const auto expected = taught.begin() + (3 * u + step) * kClasses;
        EXPECT_TRUE(close(std::span(found).subspan((2 * u + 1) * kClasses, kClasses),
                          Doubles(expected, expected + kClasses), kRounding));
      }
    }
  }
}

TEST_F(HybridNetworkTest, AdditiveAttentionIsLocationAttentionWithoutItsFilters) {
  Tiny located(*cpu_, {{"atype", "location"}});
  const Doubles additive = widen(Tiny(*cpu_, {{"atype", "add"}}).logits(Mode::inference));
  EXPECT_FALSE(close(located.logits(Mode::inference), additive, 1e-6));
  Floats& mix = located.values.at("att.0.mlp_att.weight");
  std::fill(mix.begin(), mix.end(), 0.0F);
  located.load();
  EXPECT_TRUE(close(located.logits(Mode::inference), additive, 1e-6));
}

TEST_F(HybridNetworkTest, TheLastTanhSquashesTheEncodersOutput) {
  const auto encoded = [&](const char* last_tanh) {
    const Tiny tiny(*cpu_, {{"last-tanh", last_tanh}});
    Context ctx = tiny.context(Mode::inference);
    return tiny.encode(ctx).value().to_host(*cpu_);
  };
  Doubles expected = widen(encoded("false"));
  for (double& value : expected) value = std::tanh(value);
  EXPECT_TRUE(close(encoded("true"), expected, kRounding));
}

TEST_F(HybridNetworkTest, P2EveryEncoderGivesTheFramesThatItPromises) {
  for (const std::string& etype : hybrid::EncoderType::names()) {
    Tiny tiny(*cpu_, {{"etype", etype}, {"subsample", "3_2_3"}});
    tiny.features = random_sequences(kKey, {0, 1, 2, 7, 13, 40}, kBins);
    Context ctx(*cpu_, Mode::inference);
    const Var encoded = tiny.encode(ctx);
    for (int32_t u = 0; u < 6; ++u)
      EXPECT_EQ(encoded.layout()->length(u), tiny.built->output_frames(tiny.features.lengths[u])) << etype;
    EXPECT_EQ(encoded.layout()->length(5), etype.starts_with("vgg") ? 10 : etype.ends_with("p") ? 2 : 40) << etype;
  }
}

TEST_F(HybridNetworkTest, OtherEncodersHaveThePeersNames) {
  const auto size_of = [&](const char* etype, const char* name) {
    return Tiny(*cpu_, {{"etype", etype}}).values.at(name).size();
  };
  EXPECT_EQ(size_of("blstm", "enc.enc.0.nbrnn.weight_ih_l1_reverse"), 16 * 8);
  EXPECT_EQ(size_of("vgglstm", "enc.enc.1.l_last.weight"), 6 * 4);
  EXPECT_EQ(size_of("grup", "enc.enc.0.rnn1.weight_ih_l0"), 12 * 6);
}

TEST_F(HybridNetworkTest, FirstValuesFollowThePeersRule) {
  ParameterStore parameters;
  architecture_of(
      {{"elayers", "1"}, {"eunits", "40"}, {"eprojs", "40"}, {"adim", "400"}, {"dunits", "40"}, {"atype", "location"}})
      .build(Scope(parameters), ends_of(20, 30));
  for (const Parameter& p : parameters.all()) {
    const Doubles values = widen(p.initial_values(kKey));
    if (p.shape().size() == 1) {
      Doubles expected(values.size());
      if (p.name() == "dec.decoder.0.bias_ih") std::fill_n(expected.begin() + 40, 40, 1.0);
      EXPECT_EQ(values, expected) << p.name();
    } else {
      const double squares = p.name() == "dec.embed.weight" ? values.size() : p.shape()[0];
      EXPECT_NEAR(l2_norm(values) / std::sqrt(squares), 1, 0.15) << p.name();
    }
  }
}

TEST_F(HybridNetworkTest, AHeadWithNoShareOfTheLossIsNotOffered) {
  for (const bool ctc : {true, false}) {
    const Settings settings = {{"mtlalpha", ctc ? "1" : "0"}};
    const Tiny tiny(*cpu_, settings);
    EXPECT_EQ(tiny.network().gives_log_probs(), ctc);
    const DecodeOptions joint{.decoder = Decoder::beam, .ctc_weight = 0.3};
    EXPECT_THAT(error_of<UsageError>([&] { tiny.network().search(joint); }),
                Mentions("0.3", ctc ? "attention decoder" : "CTC loss"));
    EXPECT_EQ(tiny.built->loss_terms(tiny.targets).size(), 1);
    EXPECT_EQ(tiny.built->why_unfit(2, Labels{1, 2, 3}).empty(), !ctc);
    EXPECT_EQ(architecture_of(settings).defaults().at("ctc-weight"), ctc ? "1" : "0");
    EXPECT_TRUE(std::isfinite(tiny.objective()));
  }
}

TEST_P(OnEachDevice, HybridNetworkTakesEmptyBatchesAndMarksEmptyClips) {
  Tiny tiny(stream(), {{"atype", "location"}, {"mtlalpha", "0"}, {"dlayers", "2"}});
  tiny.features = random_sequences(kKey, {4, 0, 3}, kBins);
  Context ctx = tiny.context(Mode::inference);
  const Floats losses =
      tiny.built->forward(ctx, tiny.features.on(stream()), &tiny.targets).losses[0].value().to_host(stream());
  EXPECT_TRUE(std::isfinite(losses[0]) && std::isinf(losses[1]) && std::isfinite(losses[2]));
  EXPECT_NE(tiny.built->why_unfit(0, {}), "");

  tiny.features = random_sequences(kKey, {}, kBins);
  tiny.targets = make_targets({});
  EXPECT_EQ(tiny.objective(), 0);
  EXPECT_EQ(l2_norm(widen(tiny.parameters.gradients().to_host(stream()))), 0);
}

TEST_F(HybridNetworkTest, AlwaysSamplingFeedsTheDecoderItsOwnGuesses) {
  Tiny tiny(*cpu_, {{"atype", "location"}, {"dlayers", "2"}, {"sampling-probability", "1"}});
  const Floats sampled = tiny.logits(Mode::training);
  EXPECT_FALSE(close(tiny.logits(Mode::inference), widen(sampled), kRounding));
  const Layout& layout = *tiny.targets.layout;
  for (int32_t u = 0; u < layout.count(); ++u) {
    for (int32_t i = layout.offset(u); i < layout.offset(u + 1); ++i) {
      const auto row = sampled.begin() + (i + u) * kClasses;
      tiny.targets.labels[i] = static_cast<int32_t>(std::max_element(row, row + kClasses) - row);
    }
  }
  EXPECT_TRUE(close(tiny.logits(Mode::inference), widen(sampled), kRounding));
}

TEST(HybridSampling, P1DrawsAtItsRateAndForEachUtteranceAlone) {
  struct GuessesOne final : StepDecoder {
    explicit GuessesOne(Stream& on) : stream(on) {}
    Var step(std::span<const Extension> rows) override {
      Floats scores(2 * rows.size());
      std::iota(scores.begin(), scores.end(), 0.0F);
      return Var(Tensor::from_host(stream, {std::ssize(rows), 2}, scores));
    }
    Stream& stream;
  };
  const auto sampled = [](const std::vector<RandomKey>& keys) {
    Targets inputs = make_targets(std::vector<Labels>(keys.size(), Labels(1000, 0)));
    const auto cpu = kernels::open_stream(Device::cpu(), {});
    Context ctx(*cpu, Mode::inference);
    GuessesOne decoder(*cpu);
    hybrid::sample_inputs(ctx, decoder, keys, 0.3, inputs);
    return inputs.labels;
  };
  const Labels together = sampled({kKey / 0, kKey / 1}), alone = sampled({kKey / 1});
  EXPECT_EQ(Labels(together.begin() + 1000, together.end()), alone);
  EXPECT_NE(Labels(together.begin(), together.begin() + 1000), alone);
  EXPECT_EQ(alone[0], 0);
  EXPECT_NEAR(std::accumulate(together.begin(), together.end(), 0), 600, 70);
}

TEST_F(HybridNetworkTest, WrongOptionsAreNamed) {
  for (const char* subsample : {"1_0", "1__2", "2x", "1_", "-1", "1,2", "99999999999"})
    EXPECT_THAT(error_of([&] {
                  const Tiny tiny(*cpu_, {{"subsample", subsample}});
                }),
                Mentions("--subsample", subsample));
  EXPECT_THAT(error_of([&] {
                const Tiny tiny(*cpu_, {{"etype", "vggblstm"}, {"vgg-channels", "8"}});
              }),
              Mentions("--vgg-channels", "two"));
}

}  // namespace
}  // namespace ds::test::hybrid_test
