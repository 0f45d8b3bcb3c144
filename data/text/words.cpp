#include "data/text/words.h"

#include <unicode/uchar.h>

#include <algorithm>
#include <utility>

#include "common/strings.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

bool is_of_unspaced_script(char32_t c) {
  constexpr std::pair<char32_t, char32_t> kBlocks[] = {
      {0x0E00, 0x0FFF},    // Thai, Lao, Tibetan
      {0x1000, 0x109F},    // Myanmar
      {0x1780, 0x17FF},    // Khmer
      {0x3005, 0x3007},    // ideographic repetition and zero
      {0x3040, 0x30FF},    // kana
      {0x3400, 0x9FFF},    // Han
      {0xF900, 0xFAFF},    // more Han
      {0x20000, 0x323AF},  // rare Han
  };
  return std::any_of(std::begin(kBlocks), std::end(kBlocks),
                     [c](auto block) { return c >= block.first && c <= block.second; });
}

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

bool starts_unspaced_word(std::string_view word, std::string_view unit) {
  const char32_t next = first_character(unit);
  if (leans_back(next)) return false;
  const std::u32string before = code_points(word);
  return is_of_unspaced_script(next) || std::any_of(before.begin(), before.end(), is_of_unspaced_script);
}

std::string in_known_characters(const Labels& labels, std::string_view word) {
  if (labels.unknown_characters(word).empty()) return std::string(word);
  std::string known;
  for (const char32_t character : code_points(word)) {
    const auto c = static_cast<UChar32>(character);
    const UChar32 apostrophe = character == U'\u2019' ? '\'' : c;
    for (const UChar32 form : {c, u_tolower(c), u_toupper(c), apostrophe}) {
      const std::string text = to_utf8(static_cast<char32_t>(form));
      if (labels.unknown_characters(text).find(static_cast<char32_t>(form)) != std::u32string::npos) continue;
      known += text;
      break;
    }
  }
  return known;
}

}  // namespace

bool join_without_space(std::string_view left, std::string_view right) {
  return left.empty() || right.empty() ||
         (is_of_unspaced_script(last_character(left)) && is_of_unspaced_script(first_character(right)));
}

std::vector<SpeltWord> words_of(const Labels& labels, std::span<const int> ids) {
  std::vector<SpeltWord> words;
  bool open = false;
  for (int64_t i = 0; i < std::ssize(ids); ++i) {
    const std::string unit = labels.decode(ids.subspan(i, 1));
    bool after_space = false;
    for (const std::string_view part : split(unit, ' ')) {
      if (std::exchange(after_space, true)) open = false;
      if (part.empty()) continue;
      if (!open || starts_unspaced_word(words.back().text, part)) words.push_back({.first = i, .joins_previous = open});
      words.back().text += part;
      words.back().end = i + 1;
      open = true;
    }
  }
  for (SpeltWord& word : words) word.text = normalize_text(word.text);
  return words;
}

SpeltText spell_loosely(const Labels& labels, std::string_view text) {
  const auto text_of = [&](int id) { return labels.decode({&id, 1}); };
  int space = 0;
  while (space < labels.size() && text_of(space) != " ") ++space;

  SpeltText spelt;
  const std::string normal = normalize_text(text);
  for (const std::string_view written : split(normal, ' ')) {
    const std::vector<int> ids = labels.encode(in_known_characters(labels, written)).value_or(std::vector<int>());
    if (!spelt.ids.empty() && !ids.empty() && space < labels.size() && !text_of(ids[0]).starts_with(' '))
      spelt.ids.push_back(space);
    std::vector<SpeltWord> words = words_of(labels, ids);
    if (words.empty()) words.emplace_back();
    if (words.size() == 1) words[0].text = written;
    for (SpeltWord& word : words) {
      word.first += std::ssize(spelt.ids);
      word.end += std::ssize(spelt.ids);
      spelt.words.push_back(std::move(word));
    }
    spelt.ids.insert(spelt.ids.end(), ids.begin(), ids.end());
  }
  return spelt;
}

}  // namespace ds::data
