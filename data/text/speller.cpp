#include "data/text/speller.h"

#include <algorithm>
#include <unordered_map>

#include "common/error.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

class CharacterSpeller final : public Speller {
 public:
  explicit CharacterSpeller(std::span<const Unit> units) {
    for (const Unit& unit : units) {
      const char32_t character = character_of(unit.symbol, unit.id);
      const auto [earlier, is_new] = ids_.emplace(character, unit.id);
      if (is_new) continue;
      fail("entries {} and {} are both {}; remove one", earlier->second + 1, unit.id + 1,
           describe_character(character));
    }
  }

  Spelling spell(std::string_view text) const override {
    Spelling spelling;
    for (const char32_t character : code_points(text)) {
      const auto found = ids_.find(character);
      spelling.ids.push_back(found == ids_.end() ? -1 : found->second);
      if (found == ids_.end()) spelling.unknown += character;
    }
    return spelling;
  }

  std::string text_of(const std::string& symbol) const override { return symbol; }

 private:
  std::unordered_map<char32_t, int> ids_;
};

class DictionarySpeller final : public Speller {
 public:
  explicit DictionarySpeller(std::span<const Unit> units) {
    for (const Unit& unit : units) {
      if (unit.symbol.empty()) fail("entry {} is empty", unit.id + 1);
      const std::u32string characters = code_points(text_of(unit.symbol));
      if (!ids_.emplace(characters, unit.id).second) fail("the token \"{:.40}\" comes twice", unit.symbol);
      longest_ = std::max(longest_, characters.size());
      marks_words_ = marks_words_ || unit.symbol.starts_with(kWordMark);
    }
  }

  Spelling spell(std::string_view text) const override {
    std::u32string characters(marks_words_ && !text.empty() ? 1 : 0, U' ');
    characters += code_points(text);
    Spelling spelling;
    for (size_t at = 0; at < characters.size();) {
      std::u32string token = characters.substr(at, longest_);
      while (!token.empty() && !ids_.contains(token)) token.pop_back();
      spelling.ids.push_back(token.empty() ? -1 : ids_.at(token));
      if (token.empty()) spelling.unknown += characters[at];
      at += std::max<size_t>(token.size(), 1);
    }
    return spelling;
  }

  std::string text_of(const std::string& symbol) const override {
    return symbol == kSpaceToken ? " " : with_spaces_for_word_marks(symbol);
  }

 private:
  std::unordered_map<std::u32string, int> ids_;
  size_t longest_ = 0;
  bool marks_words_ = false;
};

}  // namespace

std::shared_ptr<const Speller> make_character_speller(std::span<const Unit> units) {
  return std::make_shared<CharacterSpeller>(units);
}

std::shared_ptr<const Speller> make_dictionary_speller(std::span<const Unit> units) {
  return std::make_shared<DictionarySpeller>(units);
}

char32_t character_of(const std::string& symbol, int id) {
  if (!is_utf8(symbol)) fail("entry {} is not UTF-8; save the file as UTF-8", id + 1);
  if (symbol.empty()) fail("entry {} is empty", id + 1);
  if (symbol == kSpaceToken) return U' ';
  const std::u32string characters = code_points(normalize_text(symbol));
  if (characters.empty()) return U' ';
  if (characters.size() > 1) {
    fail("entry {} (\"{:.40}\") has {} characters, but a label is one", id + 1, symbol, characters.size());
  }
  return characters[0];
}

std::string with_spaces_for_word_marks(std::string_view symbol) {
  std::string text;
  while (!symbol.empty()) {
    const bool is_mark = symbol.starts_with(kWordMark);
    text += is_mark ? ' ' : symbol[0];
    symbol.remove_prefix(is_mark ? kWordMark.size() : 1);
  }
  return text;
}

}  // namespace ds::data
