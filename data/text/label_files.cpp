// Labels from the files that users bring.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "common/error.h"
#include "common/file.h"
#include "common/strings.h"
#include "common/text_file.h"
#include "data/text/label_layout.h"
#include "data/text/speller.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

constexpr size_t kMostTokenizerBytes = size_t{8} << 20;  // it must fit in a model file's header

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
    if (!symbol.empty()) symbols.emplace_back(symbol == kSpaceToken ? " " : symbol);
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

Labels around_blank(std::vector<std::string> symbols) {
  if (symbols.size() < 2) fail("a blank and at least one label are needed");
  const auto blank = std::find(symbols.begin(), symbols.end(), kBlankSymbol);
  if (blank == symbols.end()) {
    for (size_t id = 0; id < symbols.size(); ++id) character_of(symbols[id], static_cast<int>(id));
    fail("there is no blank; add \"{}\" as the first entry", kBlankSymbol);
  }
  const auto blank_id = static_cast<int>(blank - symbols.begin());
  if (const auto again = std::find(blank + 1, symbols.end(), kBlankSymbol); again != symbols.end()) {
    fail("entries {} and {} are both the blank \"{}\"; remove one", blank_id + 1, again - symbols.begin() + 1,
         kBlankSymbol);
  }
  return {std::move(symbols), blank_id};
}

// As end2end-asr-pytorch reads its file, so that the ids are the same: a character at a time, passing over repeats and
// the characters that it shows its special symbols by.
std::vector<std::string> distinct_characters(const std::vector<std::string>& entries) {
  std::unordered_set<char32_t> seen = {U'\u00B6', U'\u00A7', U'\u00A4'};
  std::vector<std::string> units;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!is_utf8(entries[i])) fail("entry {} is not UTF-8; save the file as UTF-8", i + 1);
    for (const char32_t written : code_points(entries[i])) {
      const char32_t character = character_of(to_utf8(written), static_cast<int>(i));
      if (seen.insert(character).second) units.push_back(to_utf8(character));
    }
  }
  return units;
}

std::vector<std::string> parse_dictionary(std::string_view text) {
  std::vector<std::string> tokens;
  std::unordered_set<std::string_view> seen;
  int64_t number = 0;
  for (const std::string_view written : split(text, '\n')) {
    ++number;
    const std::string_view line = trim(written);
    if (line.empty()) continue;
    if (!is_utf8(line)) fail("line {} is not UTF-8; save the file as UTF-8", number);
    const std::string_view token = line.substr(0, line.find_first_of(" \t"));
    const std::string_view id = trim(line.substr(token.size()));
    if (id.empty() || id.find_first_not_of("0123456789") != std::string_view::npos)
      fail("line {} is \"{:.40}\", but a line is a token and its number, such as \"<unk> 1\"", number, line);
    if (!seen.insert(token).second) fail("line {} repeats the token \"{:.40}\"", number, token);
    if (token == "<blank>" || token == "<eos>" || token == "<sos/eos>")
      fail("line {} has {}, which is added by itself; remove the line", number, token);
    tokens.emplace_back(token);
  }
  return tokens;
}

template <class Make>
Labels naming_file(std::string_view kind, const std::filesystem::path& path, const Make& make) {
  try {
    return make();
  } catch (const Error& error) {
    fail("{} {}: {}", kind, path.string(), error.what());
  }
}

}  // namespace

Labels Labels::read(const std::filesystem::path& path, LabelScheme scheme) {
  const std::string text = read_text_file(path);
  return naming_file("labels file", path, [&] {
    std::vector<std::string> entries = is_json(text) ? parse_json(text) : parse_lines(text);
    if (scheme == LabelScheme::pad_start_end) return Labels(lay_out(distinct_characters(entries), scheme));
    return around_blank(std::move(entries)).with_scheme(scheme);
  });
}

Labels Labels::read_dictionary(const std::filesystem::path& path, LabelScheme scheme) {
  const std::string text = read_text_file(path);
  return naming_file("dictionary", path,
                     [&] { return Labels(lay_out(parse_dictionary(text), scheme, Units::dictionary)); });
}

Labels Labels::read_tokenizer(const std::filesystem::path& path, LabelScheme scheme) {
  const std::string model = read_small_file(path, kMostTokenizerBytes);
  return naming_file("tokenizer", path,
                     [&] { return Labels(lay_out(subword_units(model), scheme, Units::subwords, model)); });
}

}  // namespace ds::data
