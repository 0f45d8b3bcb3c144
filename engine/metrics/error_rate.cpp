#include "engine/metrics/error_rate.h"

#include <algorithm>

#include "common/error.h"
#include "common/strings.h"
#include "engine/metrics/edit_table.h"

namespace ds {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  std::vector<std::string_view> words;
  for (size_t start = text.find_first_not_of(kSpace); start != std::string_view::npos;) {
    const size_t end = text.find_first_of(kSpace, start);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(kSpace, end);
  }
  return words;
}

std::vector<std::string_view> characters_of(std::string_view text, bool with_spaces) {
  std::vector<std::string_view> characters;
  characters.reserve(text.size());
  for (const std::string_view word : words_of(text)) {
    if (with_spaces && !characters.empty()) characters.emplace_back(" ");
    for (size_t start = 0, end = 1; start < word.size(); start = end++) {
      while (end < word.size() && !starts_character(word[end])) ++end;
      characters.push_back(word.substr(start, end - start));
    }
  }
  return characters;
}

}  // namespace

std::vector<std::string_view> units_of(std::string_view text, ErrorUnit unit) {
  return unit == ErrorUnit::word ? words_of(text) : characters_of(text, false);
}

double EditCounts::percent() const {
  return 100.0 * static_cast<double>(errors()) / static_cast<double>(std::max<int64_t>(reference_length, 1));
}

EditCounts& EditCounts::operator+=(const EditCounts& other) {
  substitutions += other.substitutions;
  deletions += other.deletions;
  insertions += other.insertions;
  reference_length += other.reference_length;
  return *this;
}

ErrorCounts& ErrorCounts::operator+=(const ErrorCounts& other) {
  words += other.words;
  characters += other.characters;
  characters_with_spaces += other.characters_with_spaces;
  return *this;
}

ErrorCounts count_errors(std::string_view reference, std::string_view hypothesis) try {
  const auto in_characters = [&](bool with_spaces) {
    return EditTable(characters_of(reference, with_spaces), characters_of(hypothesis, with_spaces)).counts();
  };
  return {.words = EditTable(words_of(reference), words_of(hypothesis)).counts(),
          .characters = in_characters(false),
          .characters_with_spaces = in_characters(true)};
} catch (const Error& error) {
  fail("the reference \"{:.40}...\" and its hypothesis: {}", reference, error.what());
}

std::vector<AlignedPair> align_texts(std::string_view reference, std::string_view hypothesis, ErrorUnit unit) {
  return EditTable(units_of(reference, unit), units_of(hypothesis, unit)).alignment();
}

}  // namespace ds
