#include "data/text/labels.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "common/error.h"
#include "common/strings.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr std::string_view kBlank = "_";

// The character that `symbol` stands for in normalised text.
char32_t character_of(const std::string& symbol, int id) {
  if (!is_utf8(symbol)) fail("entry {} is not UTF-8; save the file as UTF-8", id + 1);
  if (symbol.empty()) fail("entry {} is empty", id + 1);
  const std::u32string characters = code_points(normalize_text(symbol));
  if (characters.empty()) return U' ';
  if (characters.size() > 1) {
    fail("entry {} (\"{:.40}\") has {} characters, but a label is one", id + 1, symbol, characters.size());
  }
  return characters[0];
}

std::vector<std::string> parse_json(const std::string& text) {
  nlohmann::json entries;
  try {
    entries = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    fail("invalid JSON: {}", message.substr(message.find("] ") + 2));  // after the library's error code
  }
  if (!entries.is_array()) fail("the JSON must be an array of characters, such as [\"_\", \"A\", \"B\", \" \"]");
  std::vector<std::string> symbols;
  for (const nlohmann::json& entry : entries) {
    if (!entry.is_string()) fail("entry {} is of type {}, not a string", symbols.size() + 1, entry.type_name());
    symbols.push_back(entry.get<std::string>());
  }
  return symbols;
}

// Editors strip a line that holds only a space, so that label may also be written <space>.
std::vector<std::string> parse_lines(std::string_view text) {
  std::vector<std::string> symbols;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view symbol = line == " " ? line : trim(line);
    if (!symbol.empty()) symbols.emplace_back(symbol == "<space>" ? " " : symbol);
  }
  return symbols;
}

// A list of lines may start with the label "[", but it has no quoted entries.
bool is_json(std::string_view text) {
  const std::string_view start = trim(text);
  if (start.starts_with("//") || start.starts_with("/*")) return true;
  return (start.starts_with('[') || start.starts_with('{')) &&
         (trim(start.substr(0, start.find('\n'))).size() > 1 || std::count(start.begin(), start.end(), '"') > 1);
}

}  // namespace

Labels::Labels(std::vector<std::string> symbols, int blank) : symbols_(std::move(symbols)), blank_(blank) {
  if (blank < 0 || blank >= size()) fail("the blank's index is {}, but there are {} labels", blank, size());
  for (int id = 0; id < size(); ++id) {
    if (id == blank) continue;
    const char32_t character = character_of(symbols_[id], id);
    symbols_[id] = to_utf8(character);
    const auto [earlier, is_new] = ids_.emplace(character, id);
    if (!is_new) {
      fail("entries {} and {} are both {}; remove one", earlier->second + 1, id + 1, describe_character(character));
    }
  }
}

Labels Labels::read(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  try {
    std::vector<std::string> symbols = is_json(text) ? parse_json(text) : parse_lines(text);
    if (symbols.size() < 2) fail("a blank and at least one label are needed");
    const auto blank = std::find(symbols.begin(), symbols.end(), kBlank);
    if (blank == symbols.end()) {
      for (size_t id = 0; id < symbols.size(); ++id) character_of(symbols[id], static_cast<int>(id));
      fail("there is no blank; add \"{}\" as the first entry", kBlank);
    }
    const auto blank_id = static_cast<int>(blank - symbols.begin());
    if (const auto again = std::find(blank + 1, symbols.end(), kBlank); again != symbols.end()) {
      fail("entries {} and {} are both the blank \"{}\"; remove one", blank_id + 1, again - symbols.begin() + 1,
           kBlank);
    }
    return {std::move(symbols), blank_id};
  } catch (const Error& error) {
    fail("labels file {}: {}", path.string(), error.what());
  }
}

Labels Labels::from_texts(std::span<const std::string_view> texts) {
  std::unordered_set<char32_t> seen;
  for (const std::string_view text : texts) {
    for (const char32_t character : code_points(text)) seen.insert(character);
  }
  if (seen.empty()) fail("no labels can be built, because every transcript is empty");
  std::vector<char32_t> characters(seen.begin(), seen.end());
  std::sort(characters.begin(), characters.end());
  std::vector<std::string> symbols{std::string(kBlank)};
  for (const char32_t character : characters) symbols.push_back(to_utf8(character));
  return {std::move(symbols), 0};
}

std::optional<std::vector<int>> Labels::encode(std::string_view text) const {
  std::vector<int> ids;
  for (const char32_t character : code_points(text)) {
    const auto found = ids_.find(character);
    if (found == ids_.end()) return std::nullopt;
    ids.push_back(found->second);
  }
  return ids;
}

std::u32string Labels::unknown_characters(std::string_view text) const {
  std::u32string characters = code_points(text);
  std::erase_if(characters, [this](char32_t character) { return ids_.contains(character); });
  return characters;
}

std::string Labels::decode(std::span<const int> ids) const {
  std::string text;
  for (const int id : ids) {
    if (id < 0 || id >= size()) fail("there is no label {}: ids run from 0 to {}", id, size() - 1);
    if (id != blank_) text += symbols_[id];
  }
  return text;
}

}  // namespace ds::data
