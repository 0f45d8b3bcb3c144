#include "data/text/words.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <utility>

#include "common/scripts.h"
#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

bool is_in_unspaced_word(char32_t c) { return is_of_unspaced_script(to_utf8(c)); }

// A combining mark or punctuation stays with what it follows.
bool leans_back(char32_t c) { return kind_of(c) == CharacterKind::mark || kind_of(c) == CharacterKind::punctuation; }

char32_t first_character(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && !starts_character(text[end])) ++end;
  return code_points(text.substr(0, end)).front();
}

char32_t last_character(std::string_view text) {
  size_t start = text.size() - 1;
  while (start > 0 && !starts_character(text[start])) --start;
  return first_character(text.substr(start));
}

bool has_unspaced_script(std::string_view text) { return std::ranges::any_of(code_points(text), is_in_unspaced_word); }

bool starts_unspaced_word(std::string_view word, std::string_view unit) {
  const char32_t next = first_character(unit);
  return !leans_back(next) && (is_in_unspaced_word(next) || has_unspaced_script(word));
}

bool is_letter_or_digit(char32_t c) {
  const CharacterKind kind = kind_of(c);
  return kind != CharacterKind::punctuation && kind != CharacterKind::other;
}

// Where the next word starts, if the signs from `first` up to `end` part two words; or else 0. Letters or digits lie on
// both sides of them. Signs stay with the word before, but for those after the last dash or dot, such as a quote.
size_t word_break(std::u32string_view text, size_t first, size_t end) {
  constexpr std::u32string_view kDashes = U"–—―⸺⸻…‥", kHalfDashes = U"-\u2010.", kStops = U".,;:!?/";
  const auto is_letter = [&](size_t at) {
    return at < text.size() && is_letter_or_digit(text[at]) && kind_of(text[at]) != CharacterKind::digit;
  };
  // A stop with no space after it, as in "yes,no", and not as in "U.S.A.", "Ph.D." or "3.14".
  const bool between_words =
      first >= 2 && is_letter(first - 2) && is_letter(first - 1) && is_letter(end) && is_letter(end + 1);
  for (size_t at = end; at-- > first;) {
    const auto is_among = [&](std::u32string_view signs) { return signs.find(text[at]) != std::u32string_view::npos; };
    if (is_among(kDashes) || (is_among(kHalfDashes) && text[at - 1] == text[at]) || (is_among(kStops) && between_words))
      return at + 1;
  }
  return 0;
}

// Of a text without spaces.
std::vector<std::string> written_words(std::string_view run) {
  const std::u32string text = code_points(run);
  std::vector<std::string> words(1);
  size_t next_word = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && at == next_word) words.emplace_back();
    words.back() += to_utf8(text[at]);
    if (!is_letter_or_digit(text[at])) continue;
    const size_t end = std::find_if(text.begin() + at + 1, text.end(), is_letter_or_digit) - text.begin();
    if (end < text.size()) next_word = word_break(text, at + 1, end);
  }
  return words;
}

// A hyphen, dot or slash that is no label becomes a space, so that what follows is spelt as the start of a word.
std::string in_known_characters(const Labels& labels, std::string_view word) {
  constexpr std::u32string_view kJoiners = U"-\u2010\u2011./";
  if (labels.unknown_characters(word).empty()) return std::string(word);
  std::string known;
  for (const char32_t character : code_points(word)) {
    std::string spelling = kJoiners.find(character) != std::u32string_view::npos ? " " : "";
    const auto c = static_cast<UChar32>(character);
    const UChar32 apostrophe = character == U'\u2019' ? '\'' : c;
    for (const UChar32 form : {c, u_tolower(c), u_toupper(c), apostrophe}) {
      std::string text = to_utf8(static_cast<char32_t>(form));
      if (labels.unknown_characters(text).find(static_cast<char32_t>(form)) != std::u32string::npos) continue;
      spelling = std::move(text);
      break;
    }
    known += spelling;
  }
  return known;
}

// A label of bytes may end inside a character. It then goes with those up to one that does not.
int64_t labels_of_whole_characters(const Labels& labels, std::span<const int> ids) {
  std::string bytes = labels.bytes_of(ids.first(1));
  int64_t count = 1;
  for (; count < std::ssize(ids) && !is_utf8(bytes); ++count) {
    const std::string next = labels.bytes_of(ids.subspan(count, 1));
    if (next.empty() || starts_character(next.front())) break;
    bytes += next;
  }
  return count;
}

// No label for a space comes between its parts, since "to-day" may be heard as one word or two.
std::vector<int> ids_of_word(const Labels& labels, std::string_view word) {
  std::vector<int> ids;
  const std::string known = in_known_characters(labels, word);
  for (const std::string_view part : split(known, ' ')) {
    const std::vector<int> more = labels.encode(part).value_or(std::vector<int>());
    ids.insert(ids.end(), more.begin(), more.end());
  }
  return ids;
}

}  // namespace

bool join_without_space(std::string_view left, std::string_view right) {
  return left.empty() || right.empty() ||
         (is_in_unspaced_word(last_character(left)) && is_in_unspaced_word(first_character(right)));
}

std::vector<SpeltWord> words_of(const Labels& labels, std::span<const int> ids) {
  std::vector<SpeltWord> words;
  bool open = false;
  for (int64_t i = 0, count = 0; i < std::ssize(ids); i += count) {
    count = labels_of_whole_characters(labels, ids.subspan(i));
    const std::string unit = labels.decode(ids.subspan(i, count));
    bool after_space = false;
    for (const std::string_view part : split(unit, ' ')) {
      if (std::exchange(after_space, true)) open = false;
      if (part.empty()) continue;
      if (!open || starts_unspaced_word(words.back().text, part)) words.push_back({.first = i, .joins_previous = open});
      words.back().text += part;
      words.back().end = i + count;
      open = true;
    }
  }
  for (SpeltWord& word : words) word.text = normalize_text(word.text);
  return words;
}

int space_label(const Labels& labels) {
  for (int id = 0; id < labels.size(); ++id) {
    if (labels.decode({&id, 1}) == " ") return id;
  }
  return -1;
}

SpeltText spell_loosely(const Labels& labels, std::string_view text) {
  const int space = space_label(labels);
  SpeltText spelt;
  const auto add = [&](const std::string& written, bool joins_previous) {
    const std::vector<int> ids = ids_of_word(labels, written);
    const bool unspaced = has_unspaced_script(written);
    if (!spelt.ids.empty() && !ids.empty() && space >= 0 && !(unspaced && joins_previous) &&
        !labels.decode({ids.data(), 1}).starts_with(' '))
      spelt.ids.push_back(space);
    std::vector<SpeltWord> words = words_of(labels, ids);
    if (words.empty()) words.emplace_back();
    if (!unspaced || words.size() == 1) words = {{written, words.front().first, words.back().end}};
    words[0].joins_previous = joins_previous;
    for (SpeltWord& word : words) {
      word.first += std::ssize(spelt.ids);
      word.end += std::ssize(spelt.ids);
      spelt.words.push_back(std::move(word));
    }
    spelt.ids.insert(spelt.ids.end(), ids.begin(), ids.end());
  };
  const std::string normal = normalize_text(text);
  for (const std::string_view run : split(normal, ' ')) {
    const std::vector<std::string> words = written_words(run);
    for (size_t i = 0; i < words.size(); ++i) add(words[i], i > 0);
  }
  return spelt;
}

}  // namespace ds::data
