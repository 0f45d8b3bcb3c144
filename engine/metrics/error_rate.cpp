#include "engine/metrics/error_rate.h"

#include <algorithm>
#include <vector>

namespace ds {
namespace {

template <class Sequence>
EditCounts align(const Sequence& reference, const Sequence& hypothesis) {
  // A cost holds the errors in its high half and the substitutions in its low half, so that one minimum breaks ties.
  constexpr int64_t kGap = int64_t{1} << 32;
  constexpr int64_t kSubstitution = kGap + 1;
  const auto reference_length = static_cast<int64_t>(reference.size());
  const auto hypothesis_length = static_cast<int64_t>(hypothesis.size());

  std::vector<int64_t> cost(hypothesis_length + 1);
  for (int64_t j = 0; j <= hypothesis_length; ++j) cost[j] = j * kGap;
  for (const auto& unit : reference) {
    int64_t diagonal = cost[0];
    cost[0] += kGap;
    for (int64_t j = 1; j <= hypothesis_length; ++j) {
      const int64_t paired = diagonal + (unit == hypothesis[j - 1] ? 0 : kSubstitution);
      diagonal = cost[j];
      cost[j] = std::min(paired, std::min(cost[j], cost[j - 1]) + kGap);
    }
  }

  // Deletions exceed insertions by the difference in length, which settles both.
  const int64_t substitutions = cost.back() % kGap;
  const int64_t gaps = cost.back() / kGap - substitutions;
  const int64_t deletions = (gaps + reference_length - hypothesis_length) / 2;
  return {substitutions, deletions, gaps - deletions, reference_length};
}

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

// Characters are only compared, so each is represented by its UTF-8 bytes packed into one integer.
std::vector<uint32_t> characters_of(const std::vector<std::string_view>& words, bool with_spaces) {
  std::vector<uint32_t> characters;
  for (const std::string_view word : words) {
    if (with_spaces && !characters.empty()) characters.push_back(' ');
    for (size_t i = 0; i < word.size(); ++i) {
      const auto byte = static_cast<unsigned char>(word[i]);
      const bool continues = i > 0 && (byte & 0xC0) == 0x80;
      if (!continues) characters.push_back(0);
      characters.back() = characters.back() << 8 | byte;
    }
  }
  return characters;
}

}  // namespace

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

ErrorCounts count_errors(std::string_view reference, std::string_view hypothesis) {
  const std::vector<std::string_view> said = words_of(reference);
  const std::vector<std::string_view> heard = words_of(hypothesis);
  return {.words = align(said, heard),
          .characters = align(characters_of(said, false), characters_of(heard, false)),
          .characters_with_spaces = align(characters_of(said, true), characters_of(heard, true))};
}

}  // namespace ds
