#include <array>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <random>
#include <set>

#include "common/gzip.h"
#include "common/strings.h"
#include "engine/infer/arpa_file.h"
#include "engine/lm/language_model.h"
#include "tests/engine/lm/plain_arpa.h"
#include "tests/support/errors.h"
#include "tests/support/files.h"

namespace ds::test::lm_test {
namespace {

using lm::NgramModel;
using Texts = std::vector<std::string>;

// "b a" is missing, though "a b a" is there, as pruning leaves it.
const std::string kTrigrams =
    "\\data\\\nngram 1=5\nngram 2=3\nngram 3=2\n\n"
    "\\1-grams:\n-2\t<unk>\t0\n-99\t<s>\t-0.3\n-0.9\t</s>\n-0.4\ta\t-0.2\n-0.6\tb\t-0.1\n\n"
    "\\2-grams:\n-0.3\ta b\t-0.15\n-0.2\t<s> a\t-0.25\n-0.5\tb </s>\n\n"
    "\\3-grams:\n-0.05\ta b a\n-0.1\t<s> a b\n\n\\end\\\n";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

// To base 10, with </s>.
double score(const NgramModel& model, const std::string& sentence) {
  NgramModel::Context context = model.start();
  double sum = 0;
  for (const std::string& word : words_in(sentence)) {
    const auto found = std::find(model.words().begin(), model.words().end(), word);
    const NgramModel::Step step = model.step(
        context, found == model.words().end() ? model.unknown() : static_cast<int32_t>(found - model.words().begin()));
    sum += step.log_prob;
    context = step.next;
  }
  return (sum + model.end(context)) / std::numbers::ln10;
}

// Words are about as unequal as a language's.
Texts random_sentences(int seed, int count, int vocabulary) {
  std::mt19937 random(seed);
  Texts sentences(count);
  for (std::string& sentence : sentences) {
    for (auto length = 1 + random() % 7; length > 0; --length)
      sentence += fmt::format("w{} ", static_cast<int>(std::pow(vocabulary + 1, std::ldexp(random(), -32))));
  }
  return sentences;
}

TEST(Arpa, BacksOffAsTheFormatSays) {
  const NgramModel model = parsed(kTrigrams);
  EXPECT_NEAR(score(model, "a b"), -0.2 - 0.1 + (-0.15 - 0.5), 1e-6);
  EXPECT_NEAR(score(model, "a b a b"), -0.2 - 0.1 - 0.05 - 0.3 + (-0.15 - 0.5), 1e-6);
  EXPECT_NEAR(score(model, "b zebra"), (-0.3 - 0.6) + (-0.1 - 2) - 0.9, 1e-6);
}

TEST(Arpa, ReadsEachToolsDialect) {
  const double expected = score(parsed(kTrigrams), "a b a zebra b");
  for (const std::string& text : {
           replaced(kTrigrams, "\n", "\r\n"),
           "# Token count: 7\nmade by hand\n\n" + replaced(kTrigrams, "\t", "  "),
           replaced(replaced(kTrigrams, "ngram ", "ngram  "), "=", "=      "),
           replaced(replaced(kTrigrams, "<unk>", "<UNK>"), "-99", "-inf"),
           replaced(replaced(kTrigrams, "\n\n", "\n"), "\\end\\\n", "\\end\\"),
           replaced(replaced(kTrigrams, "a b a\n", "a b a\t0\n"), "-0.05", "-5e-2"),
           replaced(kTrigrams, "3=2\n", "3=2\nngram 4=0\n"),
       })
    EXPECT_NEAR(score(parsed(text), "a b a zebra b"), expected, 1e-6) << text;
}

TEST(Arpa, AClosedVocabularyTakesUnknownWordsForItsRarest) {
  for (const std::string& text : {replaced(replaced(kTrigrams, "-2\t<unk>\t0\n", ""), "1=5", "1=4"),
                                  replaced(kTrigrams, "-2\t<unk>", "-99\t<unk>")})
    EXPECT_NEAR(score(parsed(text), "zebra"), -0.3 - 0.9 - 0.9, 1e-6);
}

TEST(Arpa, P6NamesWhatItCannotUse) {
  const auto refusal = [](const std::string& text) { return error_of([&] { parsed(text); }); };
  EXPECT_THAT(refusal("mmap lm http://kheafield.com/code format version 5\n"), Mentions("KenLM binary", "ARPA file"));
  EXPECT_THAT(refusal("\niARPA\n" + kTrigrams), Mentions("IRSTLM", "compile-lm"));
  EXPECT_THAT(refusal(""), Mentions("not an ARPA file"));
  EXPECT_THAT(refusal(kTrigrams.substr(0, kTrigrams.find("\\end"))), Mentions("cut short"));
  EXPECT_THAT(refusal(replaced(kTrigrams, "-0.4", "-0,4")), Mentions("lm.arpa line 10", "\"-0,4\" is not a number"));
  EXPECT_THAT(refusal(replaced(kTrigrams, "b </s>", "b")), Mentions("line 16", "2 words"));
  EXPECT_THAT(refusal(replaced(kTrigrams, "2=3", "2=4000000000")), Mentions("promises 4000000000 2-grams, but 3"));
  EXPECT_THAT(refusal(replaced(kTrigrams, "2=3", "2=2")), Mentions("line 16", "more 2-grams"));

  std::string warnings;
  parsed(replaced(replaced(kTrigrams, "a b a", "b b a"), "b </s>", "a b"),
         [&](const std::string& s) { warnings += s; });
  EXPECT_THAT(warnings, Mentions("1 n-gram that it lists twice", "1 n-gram whose", "line 19"));
}

TEST(Arpa, ReadsPlainAndGzippedFilesOfManyBlocks) {
  const TempDir dir;
  const Texts sentences = random_sentences(1, 1000, 500);
  const std::string text = kneser_ney_text(sentences, {.order = 4});
  ASSERT_GT(text.size(), 100000);
  const std::string packed = gzip_member(text.substr(0, 999)) + gzip_member(text.substr(999));
  const PlainArpa plain(text);
  for (const auto& path : {dir.write("a.arpa", replaced(text, "\n", "\r\n")), dir.write("a.gz", packed)}) {
    const NgramModel model = read_arpa(path, fail_on_warning);
    for (const std::string& sentence : random_sentences(2, 100, 600))
      ASSERT_NEAR(score(model, sentence), plain.sentence(words_in(sentence)), 1e-4);
  }
  const auto refusal = [](const auto& path) { return error_of([&] { read_arpa(path, fail_on_warning); }); };
  EXPECT_THAT(refusal(dir.write("cut.gz", packed.substr(0, packed.size() / 2))), Mentions("cut.gz", "cut short"));
  EXPECT_THAT(refusal(dir / "absent"), Mentions("absent", "does not exist"));
  EXPECT_THAT(refusal(dir.path()), Mentions("directory"));
}

TEST(Arpa, ScoresEqualIrstlms) {
  const std::filesystem::path tools = "/usr/lib/irstlm/bin";
  if (!std::filesystem::exists(tools / "tlm")) GTEST_SKIP() << "needs Debian's irstlm";
  const TempDir dir;
  const auto irstlm = [&](const std::string& command) {
    const std::string line = fmt::format("cd '{}' && {}/{} >out 2>log", dir.path().string(), tools.string(), command);
    EXPECT_EQ(std::system(line.c_str()), 0) << read_file(dir / "log");
    return read_file(dir / "out");
  };
  const auto marked = [](const Texts& sentences) {
    std::string text;
    for (const std::string& sentence : sentences) text += "<s> " + sentence + "</s>\n";
    return text;
  };
  const Texts training = random_sentences(3, 600, 40), test = random_sentences(4, 40, 40);
  dir.write("train.txt", marked(training));
  dir.write("test.txt", marked(test) + "<s>\n");
  dir.write("ours.arpa", kneser_ney_text(training, {.order = 4, .prune = {0, 0, 1}}));
  irstlm("tlm -tr=train.txt -n=4 -lm=wb -o=theirs.arpa");
  for (const std::string name : {"ours.arpa", "theirs.arpa"}) {
    const NgramModel model = read_arpa(dir / name, fail_on_warning);
    // It prints six digits of each line's log-probability, which counts <s> as a word.
    const Texts scores = words_in(irstlm("score-lm -lm=" + name + " <test.txt"));
    ASSERT_EQ(scores.size(), test.size() + 1);
    for (size_t i = 0; i < test.size(); ++i)
      EXPECT_NEAR(score(model, test[i]), std::stod(scores[i]) - std::stod(scores.back()), 1e-3) << name << " " << i;
  }
}

// Chen and Goodman's equations, on maps.
class PlainKneserNey {
 public:
  PlainKneserNey(const Texts& sentences, size_t order) : having_(order + 1) {
    std::map<Texts, std::set<std::string>> before;
    for (const std::string& sentence : sentences) {
      const Texts words = words_in("<s> " + sentence + " </s>");
      for (auto first = words.begin(); first != words.end(); ++first) {
        for (Texts ngram; ngram.size() < order && first + std::ssize(ngram) != words.end();) {
          ngram.push_back(first[std::ssize(ngram)]);
          if (ngram == Texts{"<s>"}) continue;
          const bool raw = ngram.size() == order || first == words.begin();
          if (raw || before[ngram].insert(first[-1]).second) ++counts_[{ngram.begin(), ngram.end() - 1}][ngram.back()];
        }
      }
    }
    for (const auto& [context, followers] : counts_) {
      for (const auto& [word, count] : followers) ++having_[context.size() + 1][std::min(count, 5)];
    }
  }

  double prob(const Texts& context, const std::string& word) const {
    const double lower = context.empty() ? 1.0 / static_cast<double>(counts_.at({}).size() + 1)
                                         : prob({context.begin() + 1, context.end()}, word);
    if (!counts_.contains(context)) return lower;
    const std::array<double, 6>& n = having_[context.size() + 1];
    const double y = n[1] / (n[1] + 2 * n[2]);
    const std::array discounts{1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]};
    double total = 0, mass = 0;
    for (const auto& [follower, count] : counts_.at(context)) {
      const double discount = discounts[std::min(count, 3) - 1];
      total += count;
      mass += discount * lower + (follower == word ? count - discount : 0);
    }
    return mass / total;
  }

 private:
  std::map<Texts, std::map<std::string, int>> counts_;
  std::vector<std::array<double, 6>> having_;
};

TEST(KneserNey, MatchesTheEquations) {
  const Texts training = random_sentences(5, 500, 400);
  for (const size_t order : {1, 2, 3}) {
    const PlainKneserNey plain(training, order);
    const NgramModel model = parsed(kneser_ney_text(training, {.order = static_cast<int>(order)}));
    Texts test = random_sentences(6, 30, 500);
    test.insert(test.end(), training.begin(), training.begin() + 30);
    for (const std::string& sentence : test) {
      Texts history{"<s>"};
      double expected = 0;
      for (const std::string& word : words_in(sentence + " </s>")) {
        if (history.size() == order) history.erase(history.begin());
        expected += std::log10(plain.prob(history, word));
        history.push_back(word);
      }
      ASSERT_NEAR(score(model, sentence), expected, 1e-4) << order << ": " << sentence;
    }
  }
}

TEST(KneserNey, EveryContextSumsToOne) {
  const std::vector<lm::KneserNeyOptions> settings{{1}, {2}, {5}, {3, {0, 1}}, {4, {1, 1, 2, 4}}, {2, {1000}}};
  for (const Texts& text :
       {Texts{"yes"}, Texts(9, "no no no"), Texts{"<s> a <unk> </s>", "", "a"}, random_sentences(7, 150, 60)}) {
    for (const lm::KneserNeyOptions& options : settings) {
      const NgramModel model = parsed(kneser_ney_text(text, options));
      std::set<NgramModel::Context> seen{model.start()};
      for (std::vector open{model.start()}; !open.empty();) {
        const NgramModel::Context context = open.back();
        open.pop_back();
        double sum = 0;
        for (NgramModel::Word word = 0; word < std::ssize(model.words()); ++word) {
          const NgramModel::Step step = model.step(context, word);
          sum += std::exp(step.log_prob);
          if (seen.insert(step.next).second) open.push_back(step.next);
        }
        ASSERT_NEAR(sum, 1, 1e-5) << text[0] << " at order " << options.order;
      }
    }
  }
}

TEST(KneserNey, PruningDropsWhatIsRare) {
  const Texts text{"a b", "a b", "a c"};
  EXPECT_THAT(kneser_ney_text(text, {2}), Mentions("ngram 1=6", "ngram 2=5"));
  EXPECT_THAT(kneser_ney_text(text, {2, {0, 1}}), Mentions("ngram 1=6", "ngram 2=3"));
  EXPECT_THAT(kneser_ney_text(text, {2, {1}}), Mentions("ngram 1=5", "ngram 2=3"));
  EXPECT_THROW(kneser_ney_text(text, {2, {1, 0}}), UsageError);
  EXPECT_THAT(error_of([] { kneser_ney_text({"", "<s> </s>"}, {}); }), Mentions("no text"));
}

lm::LanguageModel fitted(const Texts& sentences, const Texts& labels, std::string& warnings, bool upper = false) {
  return {"lm.arpa", parsed(kneser_ney_text(sentences, {})), lm::Alphabet(labels),
          [upper](std::string_view word) { return upper ? ascii_upper(word) : std::string(word); },
          [&warnings](const std::string& text) { warnings += text; }};
}

TEST(LanguageModel, F22SaysHowManyWordsTheLabelsCannotSpell) {
  const Texts labels{"", "A", "B", "C", " "};
  std::string warnings;
  EXPECT_THAT(error_of([&] { fitted({"a ab cab ba cc"}, labels, warnings); }),
              Mentions("5 of the 5 words", "100.0%", "other case"));
  fitted({"a ab cab ba cc"}, labels, warnings, /*upper=*/true);
  EXPECT_EQ(warnings, "");
  fitted({"A AB CAB BAD cc"}, labels, warnings);
  EXPECT_THAT(warnings, Mentions("2 of the 5 words", "40.0%"));
}

TEST(LanguageModel, WordsThatTheTextRulesMergeTakeTheLikeliest) {
  std::string warnings;
  const lm::LanguageModel model = fitted({"Ab ab", "ab ab"}, {"", "A", "B", " "}, warnings, /*upper=*/true);
  EXPECT_EQ(model.ngrams().words()[model.word_at(model.spellings().after(lm::Trie::kRoot, "AB"))], "ab");
  EXPECT_THAT(warnings, Mentions("1 word the same"));
}

TEST(LanguageModel, TellsCharactersFromWords) {
  std::string warnings;
  EXPECT_FALSE(fitted({"a b ab"}, {"", "a", "b", " "}, warnings).of_characters());
  for (const std::string space : {"<space>", "|", "\u2581"})
    EXPECT_NE(fitted({"a " + space + " b"}, {"", "a", "b", " "}, warnings).space(), NgramModel::kNoWord);
  EXPECT_EQ(warnings, "");
  EXPECT_THAT(error_of([&] {
                fitted({"天气 很好"}, {"", "天", "气", "很", "好"}, warnings);
              }),
              Mentions("no space", "--unit characters"));
}

}  // namespace
}  // namespace ds::test::lm_test
