#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <random>

#include "engine/decode/attention_search.h"
#include "engine/decode/prefix_search.h"
#include "tests/engine/decode/on_cpu.h"
#include "tests/engine/lm/plain_arpa.h"

namespace ds::test::prefix_search_test {
namespace {

using Symbols = std::vector<int32_t>;
using Floats = std::vector<float>;
using Texts = std::vector<std::string>;

const Texts kLetters{"", "a", "b", " "};
const Texts kPieces{"", " a", "b", " ab", "a"};
const Texts kIdeographs{"", "天", "气", "好"};

Floats random_frames(int seed, int frames, size_t classes, double spread = 4) {
  std::mt19937 random(seed);
  Floats all;
  for (int frame = 0; frame < frames; ++frame) {
    std::vector<double> scores(classes);
    double sum = 0;
    for (double& score : scores) sum += std::exp(score = spread * std::ldexp(random(), -32));
    for (const double score : scores) all.push_back(static_cast<float>(score - std::log(sum)));
  }
  return all;
}

// The probability of each label sequence, summed over every path.
std::map<Symbols, double> all_outputs(const Floats& log_probs, size_t classes) {
  std::map<Symbols, double> outputs;
  const size_t frames = log_probs.size() / classes;
  for (int64_t path = 0; path < std::lround(std::pow(classes, frames)); ++path) {
    Symbols labels;
    double log_prob = 0;
    for (size_t t = 0, rest = path, previous = 0; t < frames; ++t, previous = rest % classes, rest /= classes) {
      log_prob += log_probs[t * classes + rest % classes];
      if (rest % classes != 0 && rest % classes != previous) labels.push_back(static_cast<int32_t>(rest % classes));
    }
    outputs[labels] += std::exp(log_prob);
  }
  return outputs;
}

struct Case {
  Texts labels;
  Texts sentences;  // of the language model, if there is one
  bool of_characters = false;
  Texts phrases;

  DecodeOptions options(int width) const {
    DecodeOptions chosen{.decoder = Decoder::beam, .beam_width = width, .nbest = width, .alpha = 0.7, .beta = 0.9};
    Guidance guidance{.alphabet = lm::Alphabet(labels)};
    if (!sentences.empty()) {
      guidance.language_model = std::make_shared<lm::LanguageModel>(
          "tiny", parsed(kneser_ney_text(sentences, {})), guidance.alphabet,
          [](std::string_view word) { return std::string(word); }, fail_on_warning);
    }
    if (!phrases.empty()) guidance.phrases.emplace(phrases, guidance.alphabet);
    chosen.guidance = std::make_shared<Guidance>(std::move(guidance));
    return chosen;
  }

  Texts words_of(const Symbols& symbols) const {
    std::string text;
    for (const int32_t symbol : symbols) text += labels[symbol];
    return words_in(text);
  }

  // The definition in docs/reference/decoding.md, on whole texts.
  double bonus(const Symbols& symbols, const DecodeOptions& o, const PlainArpa& arpa) const {
    const Texts words = words_of(symbols);
    const bool spaced = labels != kIdeographs;
    std::string text = " ";
    for (const std::string& word : words) text += word + ' ';
    double sum = 0;
    Texts boosted;
    for (const std::string& phrase : phrases) {
      const std::string pattern = spaced ? ' ' + phrase + ' ' : phrase;
      const auto length =
          std::count_if(phrase.begin(), phrase.end(), [](char c) { return c != ' ' && (c & 0xC0) != 0x80; });
      for (size_t at = text.find(pattern); at != std::string::npos; at = text.find(pattern, at + 1))
        sum += o.boost_weight * static_cast<double>(length);
      for (const std::string& word : words_in(phrase)) boosted.push_back(word);
    }
    if (sentences.empty()) return sum;
    Texts tokens;
    for (const std::string& word : words) {
      if (of_characters) {
        if (!tokens.empty()) tokens.emplace_back("<space>");
        for (size_t at = 0, size = spaced ? 1 : 3; at < word.size(); at += size)
          tokens.push_back(word.substr(at, size));
        continue;
      }
      tokens.push_back(word);
      if (!arpa.knows(word) && std::count(boosted.begin(), boosted.end(), word) == 0)
        sum -= o.alpha * std::log(3) * static_cast<double>(word.size() + 1);
    }
    return sum + o.alpha * std::numbers::ln10 * arpa.sentence(tokens) + o.beta * static_cast<double>(tokens.size());
  }

  SearchSymbols classes() const { return {.count = static_cast<int32_t>(labels.size())}; }
};

const Texts kWordSentences{"a ab", "ab ba a", "ba", "a a abb", "ab ba"};
const Texts kLetterSentences{"a b <space> a", "b b a", "a <space> b a <space> a"};
const std::vector<Case> kCases{
    {kLetters},
    {kLetters, kWordSentences},
    {kLetters, kLetterSentences, true},
    {kLetters, {}, false, {"ab", "a b", "b", "a a", "aba"}},
    {kLetters, kWordSentences, false, {"bb", "a bab"}},
    {kPieces, kWordSentences},
    {kPieces, kLetterSentences, true, {"ab a"}},
    {kIdeographs, {"天 气 好", "天 天", "气"}, true, {"天气", "气", "天天"}},
};

std::vector<Hypothesis> searched(const DecodeOptions& options, const SearchSymbols& classes, const Floats& log_probs) {
  PrefixSearch search(options, classes);
  search.feed(log_probs);
  return search.results();
}

void expect_same(const std::vector<Hypothesis>& a, const std::vector<Hypothesis>& b) {
  ASSERT_EQ(a.size(), b.size());
  for (size_t n = 0; n < a.size(); ++n) {
    EXPECT_EQ(a[n].symbols(), b[n].symbols());
    EXPECT_EQ(a[n].score, b[n].score);
  }
}

TEST(PrefixSearch, AnUnprunedBeamEqualsBruteForce) {
  int seed = 0;
  for (const Case& c : kCases) {
    SCOPED_TRACE(++seed);
    const Floats log_probs = random_frames(seed, c.labels.size() == 4 ? 6 : 5, c.labels.size());
    DecodeOptions options = c.options(5000);
    options.penalty = 0.3 * (seed % 3 - 1);
    const PlainArpa arpa(c.sentences.empty() ? "" : kneser_ney_text(c.sentences, {}));
    const auto outputs = all_outputs(log_probs, c.labels.size());
    const std::vector<Hypothesis> found = searched(options, c.classes(), log_probs);
    ASSERT_EQ(found.size(), outputs.size());
    for (const Hypothesis& h : found) {
      const double penalty = options.penalty * static_cast<double>(h.symbols().size() + 1);
      ASSERT_NEAR(h.score, std::log(outputs.at(h.symbols())) + penalty + c.bonus(h.symbols(), options, arpa), 1e-4);
    }
    EXPECT_TRUE(std::is_sorted(found.begin(), found.end(), [](auto& a, auto& b) { return a.score > b.score; }));
  }
}

// The search as textbooks have it: every extension is scored, and only then are the best kept.
std::map<Symbols, double> plain_beam(const Case& c, const DecodeOptions& options, const Floats& log_probs) {
  struct Paths {
    double blank = 0, label = 0;
  };
  Guide guide(options);
  const auto state_of = [&](const Symbols& symbols) {
    Guide::State state = guide.start();
    for (const int32_t symbol : symbols) state = guide.after(state, symbol);
    return state;
  };
  std::map<Symbols, Paths> beam{{{}, {1, 0}}};
  for (auto frame = log_probs.begin(); frame != log_probs.end(); frame += std::ssize(c.labels)) {
    std::map<Symbols, Paths> next;
    for (const auto& [prefix, paths] : beam) {
      next[prefix].blank += (paths.blank + paths.label) * std::exp(frame[0]);
      for (int32_t label = 1; label < std::ssize(c.labels); ++label) {
        const bool repeats = !prefix.empty() && prefix.back() == label;
        if (repeats) next[prefix].label += paths.label * std::exp(frame[label]);
        Symbols longer = prefix;
        longer.push_back(label);
        next[longer].label += (paths.blank + (repeats ? 0 : paths.label)) * std::exp(frame[label]);
      }
    }
    std::multimap<double, Symbols, std::greater<>> ranking;
    for (const auto& [prefix, paths] : next)
      ranking.emplace(std::log(paths.blank + paths.label) + state_of(prefix).score, prefix);
    beam.clear();
    for (const auto& [score, prefix] : ranking) {
      if (std::ssize(beam) < options.beam_width && score > kImpossible) beam[prefix] = next[prefix];
    }
  }
  std::map<Symbols, double> scores;
  for (const auto& [prefix, paths] : beam)
    scores[prefix] = std::log(paths.blank + paths.label) + guide.at_end(state_of(prefix));
  return scores;
}

TEST(PrefixSearch, ANarrowBeamSkipsOnlyWhatCouldNotEnter) {
  for (int seed = 0; seed < 48; ++seed) {
    const Case& c = kCases[seed % kCases.size()];
    const DecodeOptions options = c.options(1 + seed % 7);
    const Floats log_probs = random_frames(seed, 30, c.labels.size(), 12);
    const auto expected = plain_beam(c, options, log_probs);
    for (const Hypothesis& h : searched(options, c.classes(), log_probs)) {
      ASSERT_TRUE(expected.contains(h.symbols())) << seed;
      EXPECT_NEAR(h.score, expected.at(h.symbols()), 1e-4) << seed;
    }
  }
}

TEST(PrefixSearch, F22WeightsOfZeroGiveThePlainSearch) {
  const Floats log_probs = random_frames(1, 40, kLetters.size());
  DecodeOptions options = kCases[4].options(5);
  options.alpha = options.beta = options.boost_weight = 0;
  expect_same(searched(options, kCases[4].classes(), log_probs),
              searched(kCases[0].options(5), kCases[0].classes(), log_probs));
}

TEST(PrefixSearch, F24PiecesGiveWhatTheWholeGives) {
  const Case& c = kCases[4];
  const Floats log_probs = random_frames(2, 60, c.labels.size());
  PrefixSearch search(c.options(6), c.classes());
  size_t frames = 0;
  for (std::span<const float> rest = log_probs; !rest.empty(); ++frames) {
    const size_t count = std::min(rest.size(), frames * c.labels.size());
    search.feed(rest.first(count));
    EXPECT_FALSE(search.results().empty());
    rest = rest.subspan(count);
  }
  expect_same(search.results(), searched(c.options(6), c.classes(), log_probs));
}

TEST(PrefixSearch, SettlingKeepsTheTextAndBoundsWhatIsOpen) {
  const Case& c = kCases[1];
  const Floats log_probs = random_frames(3, 2000, c.labels.size(), 30);
  PrefixSearch search(c.options(8), c.classes());
  Symbols text;
  for (size_t at = 0; at < log_probs.size(); at += 10 * c.labels.size()) {
    search.feed(std::span(log_probs).subspan(at, 10 * c.labels.size()));
    const Symbols before = search.best();
    Symbols after = search.settle(40);
    text.insert(text.end(), after.begin(), after.end());
    const Symbols open = search.best();
    after.insert(after.end(), open.begin(), open.end());
    ASSERT_EQ(after, before);
    ASSERT_LE(open.size(), 40);
  }
  const Hypothesis last = search.results().front();
  for (const Token& token : last.tokens) text.push_back(token.id);
  EXPECT_GT(text.size(), 500);
  // Dropping old rivals leaves more room for new ones, so the result is no worse.
  EXPECT_GE(last.score, searched(c.options(8), c.classes(), log_probs).front().score - 1e-6);
}

TEST(PrefixTree, ReusesWhatIsForgotten) {
  PrefixTree tree;
  PrefixTree::Node tip = tree.root();
  for (int32_t i = 0; i < 1000; ++i) {
    const PrefixTree::Node next = tree.hold_child(tip, i);
    tree.release(tree.hold_child(tip, -2));
    tree.release(tip);
    tree.make_root(tip);
    tip = next;
  }
  EXPECT_EQ(tree.labels(tip), Symbols{999});
  EXPECT_LE(tree.capacity(), 4);
}

TEST(PrefixSearch, CutOffsLimitTheLabelsOfAFrame) {
  const Floats frame{std::log(0.3F), std::log(0.4F), std::log(0.2F), std::log(0.1F)};
  const auto hypotheses = [&](int top_n, double prob) {
    return searched({.nbest = 10, .cutoff_top_n = top_n, .cutoff_prob = prob}, {.count = 4}, frame).size();
  };
  EXPECT_EQ(hypotheses(40, 1), 4);
  EXPECT_EQ(hypotheses(2, 1), 3);
  EXPECT_EQ(hypotheses(40, 0.8), 3);
  EXPECT_EQ(hypotheses(40, 0.6), 2);
  EXPECT_EQ(hypotheses(40, 0), 2);
}

TEST(PrefixSearch, AFrameOfNansEndsNormally) {
  Floats log_probs = random_frames(0, 5, 4);
  std::fill_n(log_probs.begin() + 8, 4, std::nanf(""));
  const std::vector<Hypothesis> found = searched(kCases[1].options(3), {.count = 4}, log_probs);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].score, kImpossible);
}

// It gives the same log-probabilities in every step.
class SteadyDecoder final : public StepDecoder {
 public:
  SteadyDecoder(const OnCpu& cpu, Floats next) : cpu_(cpu), next_(std::move(next)) {}

  Var step(std::span<const Extension> rows) override {
    Floats log_probs;
    for (size_t row = 0; row < rows.size(); ++row) log_probs.insert(log_probs.end(), next_.begin(), next_.end());
    return cpu_.matrix(log_probs, static_cast<int32_t>(next_.size()));
  }

 private:
  const OnCpu& cpu_;
  Floats next_;
};

// The last class is the end symbol.
std::vector<Hypothesis> fused(const DecodeOptions& options, const Floats& next, const Floats& ctc_log_probs) {
  OnCpu cpu;
  const auto classes = static_cast<int32_t>(next.size());
  const auto start = [&](Context&, const Var&) { return std::make_unique<SteadyDecoder>(cpu, next); };
  const AttentionSearch search(options, {classes, 0, classes - 1, classes - 1}, {start});
  const Layout layout({static_cast<int32_t>(ctc_log_probs.size()) / classes});
  return cpu.run(search, layout, ctc_log_probs, classes).front().hypotheses;
}

TEST(Fusion, TheGuideHasItsSayBeforeAnySymbolIsPruned) {
  for (Case c : kCases) {
    const auto end = static_cast<int32_t>(c.labels.size());
    c.labels.emplace_back();
    Floats next = random_frames(end, 1, c.labels.size(), 1);
    next[0] = next[end] = -1000;
    DecodeOptions options = c.options(1);
    options.decoder = Decoder::beam;
    options.search = SearchStyle::espnet_sequential;
    Guide guide(options);
    Guide::State state = guide.start();
    const Hypothesis found = fused(options, next, random_frames(0, 6, c.labels.size())).front();
    ASSERT_EQ(found.tokens.size(), 7);
    for (const Token& token : std::span(found.tokens).first(6)) {
      std::vector<double> totals(end);
      for (int32_t id = 0; id < end; ++id) totals[id] = next[id] + guide.after(state, id).score;
      EXPECT_EQ(token.id, std::max_element(totals.begin(), totals.end()) - totals.begin());
      EXPECT_EQ(token.log_prob, next[token.id]);
      state = guide.after(state, token.id);
    }
  }
}

TEST(Fusion, AWideAttentionSearchEqualsBruteForce) {
  int seed = 0;
  for (Case c : kCases) {
    const PlainArpa arpa(c.sentences.empty() ? "" : kneser_ney_text(c.sentences, {}));
    const Case without_end = c;
    const auto end = static_cast<int32_t>(c.labels.size());
    c.labels.emplace_back();
    const Floats log_probs = random_frames(++seed, 4, c.labels.size());
    for (const double weight : {0.4, 1.0}) {
      DecodeOptions options = c.options(1000);
      options.search = SearchStyle::espnet_sequential;
      options.nbest = 3;
      options.maxlenratio = 2;
      options.ctc_weight = weight;
      std::vector<double> expected;
      for (const auto& [labels, prob] : all_outputs(log_probs, c.labels.size())) {
        if (std::count(labels.begin(), labels.end(), end) > 0) continue;
        const double attention = -std::log(end + 1) * static_cast<double>(labels.size() + 1);
        expected.push_back(weight * std::log(prob) + (1 - weight) * attention +
                           without_end.bonus(labels, options, arpa));
      }
      std::sort(expected.rbegin(), expected.rend());
      const auto found = fused(options, Floats(end + 1, -std::log(static_cast<float>(end + 1))), log_probs);
      ASSERT_EQ(found.size(), 3);
      for (size_t n = 0; n < found.size(); ++n) EXPECT_NEAR(found[n].score, expected[n], 1e-4) << seed;
    }
  }
}

}  // namespace
}  // namespace ds::test::prefix_search_test
