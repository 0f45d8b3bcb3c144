#include "engine/infer/word_matching.h"

#include <algorithm>
#include <unordered_map>

#include "common/strings.h"
#include "data/text/text_rules.h"
#include "engine/metrics/error_rate.h"

namespace ds {
namespace {

using Spellings = std::vector<std::string>;

// Places in the two texts that have the same word.
struct SameWord {
  int64_t written = 0, heard = 0;
};

// Fewer words in a row are often the same by chance.
constexpr int64_t kAnchorWords = 3;

Spellings spellings_of(std::span<const RoughWord> words) {
  Spellings spellings;
  spellings.reserve(words.size());
  for (const RoughWord& word : words) spellings.push_back(bare_spelling(word.text));
  return spellings;
}

std::string spaced(const Spellings& spellings, WordRange range) {
  std::string text;
  for (const std::string& spelling : range.of(spellings)) text.append(spelling).push_back(' ');
  return text;
}

// The longest chain of phrases that both texts have in the same order. An edit distance would not do: it finds each
// word of one chapter somewhere in a whole book.
std::vector<SameWord> anchors_of(const Spellings& written, const Spellings& heard) {
  // Of a phrase that is repeated more often, only the places nearest to the same share of the text are tried.
  constexpr int64_t kMostPlaces = 32;
  std::unordered_map<std::string, std::vector<int64_t>> places_of;
  for (int64_t i = 0; i + kAnchorWords <= std::ssize(written); ++i)
    places_of[spaced(written, {i, i + kAnchorWords})].push_back(i);

  struct Link {
    SameWord anchor;
    int64_t previous;
  };
  std::vector<Link> links;
  std::vector<int64_t> last_links;  // of the chain of each length that ends earliest in the written text
  for (int64_t j = 0; j + kAnchorWords <= std::ssize(heard); ++j) {
    const auto found = places_of.find(spaced(heard, {j, j + kAnchorWords}));
    if (found == places_of.end()) continue;
    const std::vector<int64_t>& places = found->second;
    const int64_t count = std::min(kMostPlaces, std::ssize(places));
    const int64_t nearest =
        std::ranges::lower_bound(places, j * std::ssize(written) / std::ssize(heard)) - places.begin();
    const int64_t first = std::clamp<int64_t>(nearest - count / 2, 0, std::ssize(places) - count);
    // From the last, so that no chain has two places for one phrase.
    for (int64_t k = first + count - 1; k >= first; --k) {
      const auto place_of = [&](int64_t link) { return links[link].anchor.written; };
      const int64_t length = std::ranges::lower_bound(last_links, places[k], {}, place_of) - last_links.begin();
      if (length == std::ssize(last_links)) {
        last_links.emplace_back();
      } else if (place_of(last_links[length]) == places[k]) {
        continue;
      }
      last_links[length] = std::ssize(links);
      links.push_back({{places[k], j}, length == 0 ? -1 : last_links[length - 1]});
    }
  }
  std::vector<SameWord> anchors;
  for (int64_t link = last_links.empty() ? -1 : last_links.back(); link >= 0; link = links[link].previous)
    anchors.push_back(links[link].anchor);
  std::ranges::reverse(anchors);
  return anchors;
}

// Between two anchors.
void add_same_words(const Spellings& written, const Spellings& heard, WordRange in_written, WordRange in_heard,
                    std::vector<SameWord>& same) {
  constexpr int64_t kLongestAligned = 500;
  const auto are_same = [&](int64_t i, int64_t j) { return written[i] == heard[j]; };
  const auto has_both = [&] { return in_written.size() > 0 && in_heard.size() > 0; };
  while (has_both() && are_same(in_written.first, in_heard.first))
    same.push_back({in_written.first++, in_heard.first++});
  int64_t at_end = 0;
  for (; has_both() && are_same(in_written.end - 1, in_heard.end - 1); ++at_end) {
    --in_written.end;
    --in_heard.end;
  }
  if (has_both() && std::max(in_written.size(), in_heard.size()) <= kLongestAligned) {
    const std::string reference = spaced(written, in_written), hypothesis = spaced(heard, in_heard);
    SameWord at{in_written.first, in_heard.first};
    for (const AlignedPair& pair : align_texts(reference, hypothesis, ErrorUnit::word)) {
      if (pair.edit() == Edit::match) same.push_back(at);
      at.written += pair.reference.empty() ? 0 : 1;
      at.heard += pair.hypothesis.empty() ? 0 : 1;
    }
  }
  for (int64_t k = 0; k < at_end; ++k) same.push_back({in_written.end + k, in_heard.end + k});
}

// The end of both texts is the last.
std::vector<SameWord> same_words(const Spellings& written, const Spellings& heard) {
  std::vector<SameWord> anchors = anchors_of(written, heard), same;
  anchors.push_back({std::ssize(written), std::ssize(heard)});
  SameWord next;
  for (const SameWord& anchor : anchors) {
    add_same_words(written, heard, {next.written, anchor.written}, {next.heard, anchor.heard}, same);
    same.push_back(anchor);
    next = {anchor.written + 1, anchor.heard + 1};
  }
  return same;
}

// Tells words that were misheard, or are only written another way, from words that were not said.
class DifferenceJudge {
 public:
  explicit DifferenceJudge(const MatchRules& rules)
      : max_misheard_(rules.max_misheard),
        numbers_{.number_language = rules.language},
        english_(rules.language.substr(0, rules.language.find_first_of("-_")) == "en" ? data::Normalizer::english({})
                                                                                      : nullptr) {}

  void judge(std::span<const RoughWord> written, std::span<const RoughWord> heard, WordMatch& match) const {
    constexpr size_t kMostWords = 12;
    constexpr int64_t kMostWrongLetters = 4;
    if (written.empty() || heard.empty() || std::max(written.size(), heard.size()) > kMostWords) return;
    const std::string text = joined_text(written), said = joined_text(heard);
    const std::string spelt = bare_spelling(numbers_.apply(text)), spelt_said = bare_spelling(numbers_.apply(said));
    const EditCounts letters = count_errors(spelt, spelt_said).characters;
    match.letters = letters.reference_length;
    match.agrees = letters.errors() == 0 || is_same_in_english(text, said);
    if (match.agrees || has_digit(text) || has_digit(said)) return;  // "sixty" is much like "sixteen"
    match.wrong_letters = letters.errors();
    const int64_t longer = letters.reference_length + std::max<int64_t>(letters.insertions - letters.deletions, 0);
    match.agrees = letters.errors() <= kMostWrongLetters && letters.errors() <= max_misheard_ * longer;
  }

 private:
  static bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

  // Years, sums of money and titles. It would also take "it's" for "it is", and pass over "um".
  bool is_same_in_english(const std::string& text, const std::string& said) const {
    const auto has_apostrophe = [](const std::string& words) {
      return words.find('\'') != std::string::npos || words.find("’") != std::string::npos;
    };
    if (!english_ || has_apostrophe(text) != has_apostrophe(said)) return false;
    const std::string normal = bare_spelling((*english_)(text));
    return !normal.empty() && normal == bare_spelling((*english_)(said));
  }

  double max_misheard_;
  data::TextRules numbers_;
  std::shared_ptr<const data::Normalizer> english_;
};

}  // namespace

std::vector<WordMatch> match_words(std::span<const RoughWord> written, std::span<const RoughWord> heard,
                                   const MatchRules& rules) {
  const Spellings written_spellings = spellings_of(written), heard_spellings = spellings_of(heard);
  const DifferenceJudge judge(rules);
  std::vector<WordMatch> matches;
  SameWord next;
  for (const SameWord& same : same_words(written_spellings, heard_spellings)) {
    WordMatch between{{next.written, same.written}, {next.heard, same.heard}};
    if (between.written.size() + between.heard.size() > 0) {
      judge.judge(written.subspan(next.written, between.written.size()),
                  heard.subspan(next.heard, between.heard.size()), between);
      matches.push_back(between);
    }
    next = {same.written + 1, same.heard + 1};
    if (same.written == std::ssize(written)) break;
    matches.push_back({.written = {same.written, next.written},
                       .heard = {same.heard, next.heard},
                       .agrees = true,
                       .letters = std::ranges::count_if(written_spellings[same.written], starts_character)});
  }
  return matches;
}

}  // namespace ds
