#include "data/text/normalizer.h"

#include <fmt/format.h>
#include <unicode/regex.h>

#include <vector>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/english_numbers.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

// Regular expressions and what replaces them, applied in turn.
class Rewrites {
 public:
  Rewrites(std::initializer_list<std::pair<std::string, std::string>> rules) {
    for (const auto& [pattern, replacement] : rules) add(pattern, replacement);
  }

  void add(const std::string& pattern, const std::string& replacement) {
    UErrorCode status = U_ZERO_ERROR;
    rules_.emplace_back(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status),
                        icu::UnicodeString::fromUTF8(replacement));
    if (U_FAILURE(status) != 0) fail("the pattern {} cannot be used: {}", pattern, u_errorName(status));
  }

  std::string operator()(std::string_view text) const {
    icu::UnicodeString rewritten = icu::UnicodeString::fromUTF8(text);
    rewritten.toLower(icu::Locale::getRoot());
    UErrorCode status = U_ZERO_ERROR;
    for (const auto& [pattern, replacement] : rules_) {
      const std::unique_ptr<icu::RegexMatcher> matcher(pattern->matcher(rewritten, status));
      if (matcher) rewritten = matcher->replaceAll(replacement, status);
    }
    if (U_FAILURE(status) != 0) fail("the text cannot be normalised: {}", u_errorName(status));
    std::string result;
    return rewritten.toUTF8String(result);
  }

 private:
  std::vector<std::pair<std::unique_ptr<icu::RegexPattern>, icu::UnicodeString>> rules_;
};

// Bounded, or many brackets that never close would take quadratic time.
Rewrites without_asides() { return {{R"([<\[][^>\]]{0,1000}[>\]])", ""}, {R"(\([^)]{1,1000}\))", ""}}; }

class BasicNormalizer final : public Normalizer {
 public:
  std::string_view name() const override { return "basic"; }
  std::string operator()(std::string_view text) const override {
    return normalize_text(signs_(normalize_text(asides_(normalize_text(text)), UnicodeForm::nfkc)));
  }

 private:
  // The original also drops the marks on letters, which parts each Indic word at its vowels.
  Rewrites asides_ = without_asides(), signs_ = {{R"([\p{S}\p{P}]|(?<![\p{L}\p{M}])\p{M}+)", " "}};
};

class EnglishNormalizer final : public Normalizer {
 public:
  explicit EnglishNormalizer(Spellings spellings) : spellings_(std::move(spellings)) {
    const auto add_pairs = [](Rewrites& to, std::string_view pairs, std::string_view before, std::string_view after,
                              std::string_view tail = "") {
      for (const std::string_view pair : split(pairs, ',')) {
        const std::vector<std::string_view> sides = split(pair, '=');
        to.add(fmt::format("{}{}{}", before, sides[0], after), fmt::format("{}{}", sides[1], tail));
      }
    };
    words_.add(R"(\b(hmm|mm|mhm|mmm|uh|um)\b)", "");
    words_.add(R"(\s+')", "'");
    add_pairs(
        words_,
        "won't=will not,can't=can not,let's=let us,ain't=aint,y'all=you all,wanna=want to,gotta=got to,gonna=going to,"
        "i'ma=i am going to,imma=i am going to,woulda=would have,coulda=could have,shoulda=should have,ma'am=madam",
        "\\b", "\\b");
    add_pairs(
        words_,
        "mr=mister,mrs=missus,st=saint,dr=doctor,prof=professor,capt=captain,gov=governor,ald=alderman,gen=general,"
        "sen=senator,rep=representative,pres=president,rev=reverend,hon=honorable,asst=assistant,assoc=associate,"
        "lt=lieutenant,col=colonel,jr=junior,sr=senior,esq=esquire",
        "\\b", "\\b", " ");
    add_pairs(
        words_,
        "'d been= had been,'s been= has been,'d gone= had gone,'s gone= has gone,'d done= had done,'s got= has got,"
        "n't= not,'re= are,'s= is,'d= would,'ll= will,'t= not,'ve= have,'m= am",
        "", "\\b");
    words_.add(R"((\d),(\d))", "$1$2");
    words_.add(R"(\.([^0-9]|$))", " $1");
    add_pairs(signs_, "œ=oe,ø=o,æ=ae,ß=ss,đ=d,ð=d,þ=th,ł=l", "", "");
  }

  std::string_view name() const override { return "English"; }

  std::string operator()(std::string_view text) const override {
    const std::string bare = normalize_text(signs_(normalize_text(words_(normalize_text(text)), UnicodeForm::nfkd)));
    const std::string numbered = amounts_(fmt::format("{}", fmt::join(with_numbers_in_digits(split(bare, ' ')), " ")));
    std::string spelt;
    for (const std::string_view word : split(numbered, ' ')) {
      const auto american = spellings_.find(word);
      spelt.append(spelt.empty() ? "" : " ").append(american == spellings_.end() ? word : american->second);
    }
    return normalize_text(stray_signs_(spelt));
  }

 private:
  Spellings spellings_;
  Rewrites words_ = without_asides();
  Rewrites signs_ = {{R"((?<![\p{M}\p{L}--\p{Latin}])\p{M}+)", ""},  // in other scripts, marks are letters
                     {R"([\p{S}\p{P}--[.%\$¢€£]])", " "},
                     {"([a-z])([0-9])", "$1 $2"},
                     {"([0-9])([a-z])", "$1 $2"},
                     {R"(([0-9])\s+(st|nd|rd|th|s)\b)", "$1$2"}};
  Rewrites amounts_ = {{R"(([€£\$][0-9]+) (?:and )?¢([0-9]{2})\b)", "$1.$2"},
                       {R"(([€£\$][0-9]+) (?:and )?¢([0-9])\b)", "$1.0$2"},
                       {R"([€£\$]0.(?:0([0-9])|([0-9]{1,2}))\b)", "¢$1$2"},
                       {R"(\b1(s?)\b)", "one$1"}};
  Rewrites stray_signs_ = {{R"([.\$¢€£]([^0-9]))", " $1"}, {"([^0-9])%", "$1 "}};
};

}  // namespace

std::shared_ptr<const Normalizer> Normalizer::basic() { return std::make_shared<BasicNormalizer>(); }

std::shared_ptr<const Normalizer> Normalizer::english(Spellings spellings) {
  return std::make_shared<EnglishNormalizer>(std::move(spellings));
}

}  // namespace ds::data
