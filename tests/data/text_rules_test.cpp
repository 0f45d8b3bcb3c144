#include "data/text/text_rules.h"

#include <gtest/gtest.h>

#include "common/random.h"
#include "data/text/written_form.h"
#include "tests/support/errors.h"

namespace ds::test::text_rules_test {
namespace {

using data::TextCase;
using data::TextRules;
using data::UnicodeForm;

using Examples = std::vector<std::pair<std::string, std::string>>;

void expect_rewrites(const TextRules& rules, const Examples& examples) {
  for (const auto& [text, expected] : examples) EXPECT_EQ(rules.apply(text), expected) << rules.summary();
}

TEST(TextRules, F8EachFormMakesOneTextOfBothSpellings) {
  expect_rewrites({}, {{"Cafe\u0301, \uFB01", "Caf\u00E9, \uFB01"}});
  expect_rewrites({.form = UnicodeForm::nfd}, {{"caf\u00E9", "cafe\u0301"}, {"\uD55C", "\u1112\u1161\u11AB"}});
  expect_rewrites({.form = UnicodeForm::nfkc},
                  {{"\uFB01 Ａ１ ｶﾞ e\u0301", "fi A1 ガ \u00E9"}, {"a \u00B4", "a \u0301"}});
  expect_rewrites({.form = UnicodeForm::nfkd}, {{"\u00E9\u00B2", "e\u03012"}});
}

TEST(TextRules, NumbersBecomeTheWordsOfTheirLanguage) {
  expect_rewrites({.number_language = "en"},
                  {{"room 7, floor 21.", "room seven, floor twenty one."},
                   {"1,250 or 3.5 or -4", "one thousand two hundred fifty or three point five or minus four"},
                   {"the 21st, 2ND and 007", "the twenty first, second and zero zero seven"},
                   {"(-4) or .5", "(minus four) or .5"},
                   {"B-52, 10:30", "B-fifty two, ten:thirty"},
                   {"mp3, 1990s, 3th, 1.2.3 and 1,2", "mp3, 1990s, 3th, 1.2.3 and 1,2"}});
  expect_rewrites({.number_language = "de"}, {{"1.250 und 3,5", "eintausendzweihundertfünfzig und drei Komma fünf"}});
  expect_rewrites({.number_language = "zh"}, {{"有12个", "有十二个"}});
  expect_rewrites({.letter_case = TextCase::upper, .remove_punctuation = true, .number_language = "en-GB"},
                  {{"Enter, 8 1 96.", "ENTER EIGHT ONE NINETY SIX"}});
  for (const char* lacking : {"xx", "english", "ur"}) {
    EXPECT_THAT(error_of<UsageError>([&] { TextRules{.number_language = lacking}.validate(); }), Mentions(lacking));
  }
}

TEST(TextRules, TheWrittenFormFollowsFromTheLabels) {
  const auto form_of = [](std::vector<std::string> symbols) {
    symbols.insert(symbols.begin(), {"_", " ", "<unk>", "</s>", "[NOISE]"});
    return data::written_form(data::Labels({.symbols = symbols, .units = data::Units::dictionary}));
  };
  expect_rewrites(form_of({"A", "ß", "'"}), {{"It's well-known, -5!", "IT'S WELL KNOWN -5"}});
  expect_rewrites(form_of({"a", "-"}), {{"It's Well-Known!", "it's well-known"}});
  expect_rewrites(form_of({"a", "ı"}), {{"ILIK", "ılık"}});
  expect_rewrites(form_of({"a", "A", "."}), {{"Well-Known!", "Well-Known!"}});
  expect_rewrites(form_of({"你"}), {{"你好，A。", "你好A"}});
}

TEST(TextRules, CaseFollowsEachScript) {
  expect_rewrites({.letter_case = TextCase::lower}, {{"Große STRAẞE", "große straße"},
                                                     {"ΟΔΥΣΣΕΥΣ, Σ ΩΣ.", "οδυσσευς, σ ως."},
                                                     {"İstanbul IS", "istanbul is"},
                                                     {"ЁЖ Ǆ 東京", "ёж ǆ 東京"}});
  expect_rewrites(
      {.letter_case = TextCase::upper},
      {{"große \uFB01sche", "GROSSE FISCHE"}, {"οδος", "ΟΔΟΣ"}, {"ılık İ", "ILIK İ"}, {"a <unk>", "A <unk>"}});
  expect_rewrites({.letter_case = TextCase::fold}, {{"Maße MASSE", "masse masse"}, {"ΟΔΟΣ οδος", "οδοσ οδοσ"}});
}

TEST(TextRules, TurkishKeepsItsTwoLettersIApart) {
  for (const TextCase small : {TextCase::lower, TextCase::fold})
    expect_rewrites({.letter_case = small, .turkish_i = true}, {{"ILIK İZMİR I\u0307 ı", "ılık izmir i ı"}});
  expect_rewrites({.letter_case = TextCase::upper, .turkish_i = true}, {{"ılık izmir", "ILIK İZMİR"}});
}

TEST(TextRules, PunctuationGoesAndWordsStayWhole) {
  expect_rewrites({.remove_punctuation = true},
                  {{"“Well,” she said—‘don’t’... (twenty\u2011one) - no,yes", "Well she said don't twenty-one no yes"},
                   {"3.5% of 1,000 at 10:30, -5. R&D $2", "3.5% of 1,000 at 10:30 -5 R&D $2"},
                   {"¿Qué? ¡col·legi! l'eau", "Qué col·legi l'eau"},
                   {"「你好，世界。」OK！", "你好世界OK"},
                   {"コーヒー・カップ、人々", "コーヒーカップ人々"},
                   {"안녕,세상!", "안녕 세상"},
                   {"مَرْحَبًا، كيف حالك؟\u200F", "مَرْحَبًا كيف حالك"},
                   {"می\u200Cروم.", "می\u200Cروم"},
                   {"नमस्ते, दुनिया। हिंदी॥", "नमस्ते दुनिया हिंदी"},
                   {"น้ำที่นี่ (ดี)", "น้ำที่นี่ ดี"},
                   {"צה\"ל, ג׳ירפה.", "צה\"ל ג׳ירפה"},
                   {"ինչպե՞ս ես։", "ինչպես ես"},
                   {"བོད་སྐད།", "བོད་སྐད"},
                   {"?!", ""}});
}

TEST(TextRules, F8ResultsAreStableAndIgnoreHowTheTextWasComposed) {
  const std::u32string alphabet = U"aIiİıßΣςé\u0301 '’-.,:1\"…™\uFB01你。צ׳\u00AD한ส\u0E49";
  Random random(RandomKey(3));
  for (int trial = 0; trial < 20000; ++trial) {
    const TextRules rules{static_cast<UnicodeForm>(random.below(4)), static_cast<TextCase>(random.below(4)),
                          random.below(2) == 0, random.below(2) == 0};
    std::string text;
    for (int64_t n = random.below(7); n > 0; --n) text += data::to_utf8(alphabet[random.below(std::ssize(alphabet))]);
    const std::string once = rules.apply(text);
    ASSERT_EQ(rules.apply(once), once) << text << " in " << rules.summary();
    ASSERT_EQ(rules.apply(data::normalize_text(text, UnicodeForm::nfd)), once) << text << " in " << rules.summary();
  }
}

}  // namespace
}  // namespace ds::test::text_rules_test
