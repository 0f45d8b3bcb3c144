#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "engine/decode/attention_search.h"
#include "engine/decode/ctc_prefix_scorer.h"
#include "engine/decode/ctc_search.h"
#include "engine/io/safetensors.h"
#include "tests/engine/decode/on_cpu.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"
#include "tests/support/stored.h"

namespace ds::test::decode_test {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using Symbols = std::vector<int32_t>;
using Floats = std::vector<float>;
// The log-probabilities of the next symbol, given an utterance and all that follows the start symbol.
using NextSymbol = std::function<Floats(int32_t, const Symbols&)>;

constexpr std::array kSearches{SearchStyle::espnet, SearchStyle::espnet_sequential, SearchStyle::end2end};

// Log-probabilities that are a function of `seed`, and lie up to `spread` apart.
Floats random_log_probs(const Symbols& seed, int32_t rows, int32_t classes, double spread = 4) {
  std::seed_seq sequence(seed.begin(), seed.end());
  std::mt19937 random(sequence);
  Floats all;
  for (int32_t row = 0; row < rows; ++row) {
    std::vector<double> scores(classes);
    double sum = 0;
    for (double& score : scores) sum += std::exp(score = spread * std::ldexp(random(), -32));
    for (const double score : scores) all.push_back(static_cast<float>(score - std::log(sum)));
  }
  return all;
}

Symbols with(Symbols symbols, int32_t symbol) {
  symbols.push_back(symbol);
  return symbols;
}

class ScriptedDecoder final : public StepDecoder {
 public:
  ScriptedDecoder(const OnCpu& cpu, NextSymbol next) : cpu_(cpu), next_(std::move(next)) {}

  Var step(std::span<const Extension> rows) override {
    EXPECT_FALSE(rows.empty());
    std::vector<std::pair<int32_t, Symbols>> live;
    Floats log_probs;
    for (const auto [parent, symbol] : rows) {
      live.push_back(live_.empty() ? std::pair(parent, Symbols())
                                   : std::pair(live_.at(parent).first, with(live_.at(parent).second, symbol)));
      const Floats next = next_(live.back().first, live.back().second);
      log_probs.insert(log_probs.end(), next.begin(), next.end());
    }
    EXPECT_TRUE(std::is_sorted(live.begin(), live.end(), [](auto& a, auto& b) { return a.first < b.first; }));
    live_ = std::move(live);
    return cpu_.matrix(log_probs, static_cast<int32_t>(log_probs.size() / rows.size()));
  }

 private:
  const OnCpu& cpu_;
  NextSymbol next_;
  std::vector<std::pair<int32_t, Symbols>> live_;
};

constexpr int32_t kClasses = 5;

// Almost sure of one symbol.
Floats sure_of(int32_t symbol) {
  Floats log_probs(kClasses, -30);
  log_probs[symbol] = 0;
  return log_probs;
}

// By default ESPnet's symbols: the blank, three labels and one symbol for both start and end. Label 1 is a word.
struct Problem {
  explicit Problem(Symbols lengths, int32_t seed = 0, double spread = 4)
      : layout(std::move(lengths)), ctc(random_log_probs({seed}, layout.total(), kClasses, spread)) {
    next = [seed](int32_t utterance, const Symbols& past) {
      return random_log_probs(with(with(past, utterance), seed), 1, kClasses);
    };
  }

  static int32_t words(std::span<const int32_t> s) { return static_cast<int32_t>(std::count(s.begin(), s.end(), 1)); }

  std::vector<NBest> searched(const DecodeOptions& options, bool wants_frames = false) const {
    OnCpu cpu;
    const SearchSymbols symbols{kClasses, 0, start, end};
    const SearchRequest request{wants_frames, words};
    if (!next) return cpu.run(CtcSearch(options, symbols), layout, ctc, kClasses, request);
    const auto start_decoder = [&](Context&, const Var&) { return std::make_unique<ScriptedDecoder>(cpu, next); };
    return cpu.run(AttentionSearch(options, symbols, {start_decoder, doubled_start}), layout, ctc, kClasses, request);
  }

  std::vector<std::vector<Hypothesis>> decoded(const DecodeOptions& options) const {
    std::vector<std::vector<Hypothesis>> lists;
    for (NBest& found : searched(options)) lists.push_back(std::move(found.hypotheses));
    return lists;
  }

  void hear(const Symbols& classes) {
    ctc.clear();
    for (const int32_t id : classes) std::copy_n(sure_of(id).begin(), kClasses, std::back_inserter(ctc));
  }

  // The probability of each label sequence of the first utterance, summed over every path.
  std::map<Symbols, double> ctc_outputs() const {
    std::map<Symbols, double> outputs;
    for (int64_t path = 0; path < std::lround(std::pow(kClasses, layout.length(0))); ++path) {
      Symbols labels;
      double log_prob = 0;
      int32_t previous = 0;
      for (int64_t t = 0, rest = path; t < layout.length(0); ++t, rest /= kClasses) {
        const auto label = static_cast<int32_t>(rest % kClasses);
        log_prob += ctc[t * kClasses + label];
        if (label != 0 && label != previous) labels.push_back(label);
        previous = label;
      }
      outputs[labels] += std::exp(log_prob);
    }
    return outputs;
  }

  double attention_score(const Symbols& symbols) const {
    double sum = 0;
    for (auto at = symbols.begin(); at != symbols.end(); ++at) sum += next(0, {symbols.begin(), at})[*at];
    return sum;
  }

  Layout layout;
  Floats ctc;
  NextSymbol next;
  int32_t start = 4, end = 4;
  bool doubled_start = false;
};

DecodeOptions beam(SearchStyle search, int width, int nbest, double ctc_weight) {
  return {.decoder = Decoder::beam, .search = search, .beam_width = width, .nbest = nbest, .ctc_weight = ctc_weight};
}

// Steps through `labels`, and gives the log-probability of each prefix followed by each class.
std::vector<std::vector<double>> prefix_scores(const Floats& log_probs, const CtcSymbols& symbols,
                                               const Symbols& labels) {
  CtcPrefixScorer scorer(Layout({static_cast<int32_t>(log_probs.size()) / symbols.classes}), log_probs, symbols);
  Symbols all(symbols.classes);
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::vector<double>> scores;
  for (size_t i = 0; i <= labels.size(); ++i) {
    const Extension row{0, i == 0 ? symbols.start : labels[i - 1]};
    const double so_far = i == 0 ? 0 : scores.back()[row.symbol];
    scorer.advance({&row, 1});
    scorer.score(0, all, scores.emplace_back(all.size()));
    for (double& score : scores.back()) score += so_far;
  }
  return scores;
}

TEST(CtcPrefixScorer, MatchesTheSumOverAllPaths) {
  const Symbols labels{2, 2, 1, 3};
  for (const double spread : {1, 10, 90}) {
    const Problem problem({6}, 1, spread);
    const auto outputs = problem.ctc_outputs();
    const auto scores = prefix_scores(problem.ctc, {.classes = 5, .blank = 0, .end = 4, .start = 4}, labels);
    for (size_t i = 0; i <= labels.size(); ++i) {
      const Symbols past(labels.begin(), labels.begin() + static_cast<int64_t>(i));
      EXPECT_EQ(scores[i][0], kImpossible);
      EXPECT_NEAR(scores[i][4], std::log(outputs.at(past)), 1e-4);
      for (int32_t label = 1; label < 4; ++label) {
        const Symbols prefix = with(past, label);
        double sum = 0;
        for (const auto& [output, prob] : outputs) {
          if (output.size() > i && std::equal(prefix.begin(), prefix.end(), output.begin())) sum += prob;
        }
        if (sum == 0) {
          EXPECT_EQ(scores[i][label], kImpossible);
        } else {
          EXPECT_NEAR(scores[i][label], std::log(sum), 1e-4) << spread << " " << i << " " << label;
        }
      }
    }
  }
}

TEST(CtcPrefixScorer, KeepsProbabilitiesThatADoubleCannotHold) {
  constexpr int32_t kFrames = 3000;
  const Floats flat(int64_t{kFrames} * 5, std::log(0.2F));
  const auto scores = prefix_scores(flat, {.classes = 5, .blank = 0, .end = 4, .start = 4}, {1});
  // A path of one label is fixed by where its run begins and ends.
  EXPECT_NEAR(scores[1][4], kFrames * double{flat[0]} + std::log(kFrames * (kFrames + 1) / 2.0), 1e-3);
}

TEST(CtcPrefixScorer, P7MatchesEspnet) {
  DS_REQUIRE_REFERENCE();
  for (const char* name : {"golden/hybrid_blstmp_eval.safetensors", "golden/hybrid_vggblstmp_eval.safetensors"}) {
    const SafetensorsFile file(reference(name));
    const auto classes = static_cast<int32_t>(file.entry("utt0.ctc_logp").shape[1]);
    const auto scores = prefix_scores(file.read("utt0.ctc_logp"), {classes, 0, classes - 1, classes - 1},
                                      integers_in<int32_t>(file, "utt0.tokens"));
    const Floats expected = file.read("utt0.ctc_prefix");
    ASSERT_EQ(expected.size(), scores.size() * classes);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_NEAR(std::max(scores[i / classes][i % classes], -1e10), expected[i], 1e-3) << name << " " << i;
  }
}

TEST(BeamSearch, AWideBeamFindsTheBestOfAllSequences) {
  for (int32_t seed = 0; seed < 4; ++seed) {
    const Problem problem({4}, seed);
    for (const SearchStyle search : kSearches) {
      for (const double weight : {0.3, 1.0}) {
        DecodeOptions options = beam(search, 1000, 5, weight);
        options.maxlenratio = 2;  // which CTC cannot fill, so that every hypothesis chooses its end
        options.penalty = 0.4 * (seed - 1);
        options.c_weight = seed - 1;
        std::map<double, Symbols, std::greater<>> ranking;
        for (const auto& [labels, prob] : problem.ctc_outputs()) {
          if (std::count(labels.begin(), labels.end(), 4) > 0) continue;
          if (search == SearchStyle::espnet && labels.size() == 4) continue;
          const Symbols symbols = with(labels, 4);
          const double bonus = search == SearchStyle::end2end ? options.c_weight * std::sqrt(Problem::words(labels))
                                                              : options.penalty * static_cast<double>(symbols.size());
          ranking[weight * std::log(prob) + (1 - weight) * problem.attention_score(symbols) + bonus] = symbols;
        }
        const auto found = problem.decoded(options).front();
        ASSERT_EQ(found.size(), 5);
        auto expected = ranking.begin();
        for (const Hypothesis& hypothesis : found) {
          EXPECT_EQ(hypothesis.symbols(), expected->second);
          EXPECT_NEAR(hypothesis.score, expected++->first, 1e-4);
          EXPECT_FALSE(hypothesis.capped);
        }
      }
    }
  }
}

TEST(BeamSearch, NeedsNeitherADecoderNorAnEndSymbol) {
  Problem problem({5}, 7, 2);
  problem.next = nullptr;
  problem.start = problem.end = -1;
  const auto outputs = problem.ctc_outputs();
  const auto best =
      std::max_element(outputs.begin(), outputs.end(), [](auto& a, auto& b) { return a.second < b.second; });
  for (const SearchStyle search : kSearches) {
    DecodeOptions options = beam(search, 1000, 1, 0);
    options.c_weight = 0;
    const Hypothesis found = problem.decoded(options)[0][0];
    EXPECT_EQ(found.symbols(), best->first);
    EXPECT_NEAR(found.score, std::log(best->second), 1e-4);
  }
}

TEST(BeamSearch, CtcPassesOverASecondStartSymbol) {
  Problem problem({4});
  problem.start = 1;
  problem.doubled_start = true;
  problem.end = 2;
  const Symbols spoken{1, 3, 4, 2};
  problem.next = [&](int32_t, const Symbols& past) { return sure_of(past.size() < 4 ? spoken[past.size()] : 2); };
  for (const SearchStyle search : kSearches) {
    DecodeOptions options = beam(search, 3, 1, 0.5);
    options.c_weight = 0;
    options.maxlenratio = 1;
    const Hypothesis found = problem.decoded(options)[0][0];
    EXPECT_EQ(found.symbols(), spoken);
    EXPECT_NEAR(found.score, 0.5 * std::log(problem.ctc_outputs().at({3, 4})), 1e-4);
  }
}

TEST(BeamSearch, StoppingEarlyKeepsTheBest) {
  for (int32_t seed = 0; seed < 20; ++seed) {
    const Problem problem({12}, seed);
    DecodeOptions options = beam(kSearches[seed % 3], 3, 1000, seed % 2 * 0.3);
    options.penalty = options.c_weight = seed % 5 - 2;
    const Hypothesis of_all = problem.decoded(options)[0][0];
    options.nbest = 1;
    EXPECT_EQ(problem.decoded(options)[0][0].symbols(), of_all.symbols()) << seed;
  }
}

TEST(BeamSearch, P4BatchMatesChangeNothing) {
  const Problem batch({7, 0, 1, 12, 3});
  for (const SearchStyle search : kSearches) {
    const DecodeOptions options = beam(search, 3, 3, 0.4);
    const auto together = batch.decoded(options);
    EXPECT_TRUE(together[1].at(0).symbols().empty());
    for (int32_t i = 0; i < batch.layout.count(); ++i) {
      Problem one({batch.layout.length(i)});
      std::copy_n(batch.ctc.begin() + int64_t{batch.layout.offset(i)} * kClasses, one.ctc.size(), one.ctc.begin());
      one.next = [&](int32_t, const Symbols& past) { return batch.next(i, past); };
      const auto alone = one.decoded(options).front();
      ASSERT_EQ(alone.size(), together[i].size());
      for (size_t n = 0; n < alone.size(); ++n) {
        EXPECT_EQ(alone[n].symbols(), together[i][n].symbols());
        EXPECT_EQ(alone[n].score, together[i][n].score);
      }
    }
  }
}

TEST(BeamSearch, F23ADecoderThatNeverEndsIsCutOffAndFlagged) {
  Problem problem({20, 400});
  problem.next = [](int32_t, const Symbols&) { return Floats{-9, 0, -9, -9, -2000}; };
  const auto expect_labels = [&](const DecodeOptions& options, int first, int second) {
    const auto results = problem.decoded(options);
    EXPECT_EQ(Problem::words(results[0][0].symbols()), first);
    EXPECT_EQ(Problem::words(results[1][0].symbols()), second);
    EXPECT_TRUE(results[0][0].capped && results[1][0].capped);
  };
  expect_labels({}, 20, 400);
  expect_labels({.maxlenratio = 0.5}, 10, 200);
  expect_labels({.search = SearchStyle::end2end}, 300, 400);
  expect_labels(beam(SearchStyle::espnet, 2, 1, 0), 20, 400);
  expect_labels(beam(SearchStyle::espnet_sequential, 2, 1, 0), 20, 400);
  expect_labels(beam(SearchStyle::end2end, 2, 1, 0), 20, 400);
}

TEST(BeamSearch, TheSequentialSearchLowersAMinimumLengthThatNothingReaches) {
  Problem problem({20});
  problem.next = [](int32_t, const Symbols& past) { return sure_of(past.size() < 3 ? 2 : 4); };
  DecodeOptions options = beam(SearchStyle::espnet_sequential, 1, 1, 0);
  options.minlenratio = 0.9;
  EXPECT_EQ(problem.decoded(options)[0][0].symbols(), Symbols({2, 2, 2, 4}));
}

TEST(BeamSearch, OutputsThatAreNotNumbersEndNormally) {
  Problem problem({6, 6});
  std::fill_n(problem.ctc.begin(), 6 * kClasses, std::nanf(""));
  problem.next = [sound = problem.next](int32_t utterance, const Symbols& past) {
    return utterance == 0 ? Floats(kClasses, std::nanf("")) : sound(utterance, past);
  };
  for (const SearchStyle search : kSearches) {
    for (const double weight : {0.0, 0.5, 1.0}) {
      const auto results = problem.decoded(beam(search, 20, 2, weight));
      EXPECT_FALSE(std::isfinite(results[0].at(0).score));
      EXPECT_TRUE(std::isfinite(results[1].at(0).score));
      const std::vector<NBest> flagged = problem.searched(beam(search, 20, 2, weight), /*wants_frames=*/true);
      EXPECT_TRUE(!flagged[0].finite && flagged[1].finite);
    }
  }
}

TEST(Decode, GreedyFollowsTheDecoderUnlessCtcHasAllTheWeight) {
  Problem problem({3});
  problem.hear({3, 3, 1});
  problem.next = [](int32_t, const Symbols& past) { return sure_of(past.empty() ? 2 : 4); };
  EXPECT_EQ(problem.decoded({.ctc_weight = 0.9})[0][0].symbols(), Symbols({2, 4}));
  EXPECT_EQ(problem.decoded({.ctc_weight = 1})[0][0].symbols(), Symbols({3, 1}));
}

TEST(Decode, TheBestPathMergesRunsButKeepsRepeatsAroundABlank) {
  Problem problem({8});
  problem.next = nullptr;
  problem.hear({1, 1, 0, 1, 2, 2, 0, 0});
  problem.ctc[4 * kClasses + 2] = -2;
  problem.ctc[5 * kClasses + 2] = -0.5;
  const NBest found = problem.searched({}).front();
  EXPECT_THAT(found.hypotheses.at(0).tokens,
              ElementsAre(FieldsAre(1, 0, 2, 0, false), FieldsAre(1, 3, 4, 0, false), FieldsAre(2, 4, 6, -0.5, false)));
  EXPECT_EQ(found.frames, 8);
  EXPECT_EQ(found.blank_frames, 3);
}

TEST(Decode, TokensCarryTheDecodersLogProbabilities) {
  for (const SearchStyle search : kSearches) {
    const Problem problem({6}, 3);
    const auto found = problem.decoded(beam(search, 2, 3, 0.3)).front();
    for (const Hypothesis& hypothesis : found) {
      Symbols past;
      for (const Token& token : hypothesis.tokens) {
        if (past.size() == 6) break;  // an end that was put on at the limit
        EXPECT_EQ(token.log_prob, problem.next(0, past)[token.id]);
        past.push_back(token.id);
      }
    }
  }
}

TEST(Decode, CtcGivesFramesToADecodersTokensIfTheyFit) {
  Problem problem({4});
  problem.hear({0, 2, 2, 3});
  const auto tokens_for = [&](const Symbols& spoken) {
    problem.next = [&](int32_t, const Symbols& past) { return sure_of(spoken[past.size()]); };
    return problem.searched({}, /*wants_frames=*/true)[0].hypotheses[0].tokens;
  };
  EXPECT_THAT(tokens_for({2, 3, 4}),
              ElementsAre(FieldsAre(2, 1, 3, 0, false), FieldsAre(3, 3, 4, 0, false), FieldsAre(4, 0, 0, 0, false)));
  EXPECT_TRUE(std::ranges::none_of(tokens_for({2, 2, 2, 4}), &Token::has_frames));
}

TEST(Decode, AFixedNumberOfStepsNeverEnds) {
  Problem problem({2});
  problem.next = [](int32_t, const Symbols&) { return Floats{-9, -9, -3, -9, 0}; };
  EXPECT_EQ(problem.decoded({.greedy_steps = 5})[0][0].symbols(), Symbols(5, 2));
}

TEST(Decode, ADecoderThatCtcRulesOutHasNotDiverged) {
  Problem problem({2});
  problem.next = [](int32_t, const Symbols&) { return sure_of(0); };
  EXPECT_TRUE(problem.searched(beam(SearchStyle::espnet_sequential, 1, 1, 0.5))[0].finite);
}

TEST(Decode, RefusesAWeightForADecoderThatTheModelLacks) {
  EXPECT_THAT(error_of<UsageError>([] { CtcSearch(beam(SearchStyle::espnet, 4, 1, 0.3), {}); }),
              Mentions("0.3", "attention"));
}

TEST(Decode, RefusesAMinimumLengthThatLetsNothingEnd) {
  const auto check = [](SearchStyle search, double least, double most) {
    DecodeOptions options = beam(search, 4, 1, 0);
    options.minlenratio = least;
    options.maxlenratio = most;
    const AttentionSearch accepted(options, {}, {});
  };
  EXPECT_THAT(error_of<UsageError>([&] { check(SearchStyle::espnet, 0.9, 0.1); }),
              Mentions("--minlenratio 0.9", "below 0.1"));
  EXPECT_THROW(check(SearchStyle::espnet, 0.5, 0.5), UsageError);
  EXPECT_THROW(check(SearchStyle::espnet, 1, 0), UsageError);
  EXPECT_THROW(check(SearchStyle::espnet, 1, 2), UsageError);
  EXPECT_NO_THROW(check(SearchStyle::espnet, 0.9, 0));
  EXPECT_NO_THROW(check(SearchStyle::espnet_sequential, 0.9, 0.1));  // there the minimum is a share of the maximum
}

}  // namespace
}  // namespace ds::test::decode_test
