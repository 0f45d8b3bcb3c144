#include "engine/metrics/error_rate.h"

#include <algorithm>
#include <span>

#include "common/error.h"
#include "common/strings.h"

namespace ds {
namespace {

// A cost holds the errors in its high half and the substitutions in its low half, so that one minimum breaks ties.
constexpr int64_t kGap = int64_t{1} << 32;
constexpr int64_t kSubstitution = kGap + 1;

// The least cost of turning the reference into the first j units of the hypothesis, for each j.
template <class Iterator>
std::vector<int64_t> prefix_costs(Iterator reference, Iterator reference_end, Iterator hypothesis,
                                  int64_t hypothesis_length) {
  std::vector<int64_t> cost(hypothesis_length + 1);
  for (int64_t j = 0; j <= hypothesis_length; ++j) cost[j] = j * kGap;
  for (; reference != reference_end; ++reference) {
    const auto unit = *reference;
    int64_t diagonal = cost[0];
    cost[0] += kGap;
    for (int64_t j = 1; j <= hypothesis_length; ++j) {
      const int64_t paired = diagonal + (unit == hypothesis[j - 1] ? 0 : kSubstitution);
      diagonal = cost[j];
      cost[j] = std::min(paired, std::min(cost[j], cost[j - 1]) + kGap);
    }
  }
  return cost;
}

using Units = std::span<const std::string_view>;

// Hirschberg's method: find where a best alignment crosses the middle of the reference, and align each side.
void append_alignment(Units reference, Units hypothesis, std::vector<AlignedPair>& pairs) {
  if (reference.empty() || hypothesis.empty()) {
    for (const std::string_view unit : reference) pairs.push_back({unit, {}});
    for (const std::string_view unit : hypothesis) pairs.push_back({{}, unit});
    return;
  }
  if (reference.size() == 1) {
    auto partner = std::find(hypothesis.begin(), hypothesis.end(), reference[0]);
    if (partner == hypothesis.end()) partner = hypothesis.begin();
    for (auto unit = hypothesis.begin(); unit != hypothesis.end(); ++unit)
      pairs.push_back({unit == partner ? reference[0] : std::string_view(), *unit});
    return;
  }
  const Units head = reference.first(reference.size() / 2), tail = reference.subspan(head.size());
  const int64_t length = std::ssize(hypothesis);
  int64_t cut = 0;
  {
    const std::vector<int64_t> before = prefix_costs(head.begin(), head.end(), hypothesis.begin(), length);
    const std::vector<int64_t> after = prefix_costs(tail.rbegin(), tail.rend(), hypothesis.rbegin(), length);
    for (int64_t j = 1; j <= length; ++j) {
      if (before[j] + after[length - j] <= before[cut] + after[length - cut]) cut = j;
    }
  }
  append_alignment(head, hypothesis.first(cut), pairs);
  append_alignment(tail, hypothesis.subspan(cut), pairs);
}

template <class Sequence>
EditCounts align(const Sequence& reference, const Sequence& hypothesis) {
  const int64_t reference_length = std::ssize(reference), hypothesis_length = std::ssize(hypothesis);
  const int64_t cost = prefix_costs(reference.begin(), reference.end(), hypothesis.begin(), hypothesis_length).back();
  // Deletions exceed insertions by the difference in length, which settles both.
  const int64_t substitutions = cost % kGap;
  const int64_t gaps = cost / kGap - substitutions;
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

template <class Visit>
void for_each_character(std::string_view word, const Visit& visit) {
  for (size_t start = 0, end = 1; start < word.size(); start = end++) {
    while (end < word.size() && !starts_character(word[end])) ++end;
    visit(word.substr(start, end - start));
  }
}

std::vector<std::string_view> units_of(std::string_view text, ErrorUnit unit) {
  if (unit == ErrorUnit::word) return words_of(text);
  std::vector<std::string_view> characters;
  for (const std::string_view word : words_of(text))
    for_each_character(word, [&](std::string_view character) { characters.push_back(character); });
  return characters;
}

// Characters are only compared, so each is represented by its UTF-8 bytes packed into one integer.
std::vector<uint32_t> characters_of(const std::vector<std::string_view>& words, bool with_spaces) {
  std::vector<uint32_t> characters;
  for (const std::string_view word : words) {
    if (with_spaces && !characters.empty()) characters.push_back(' ');
    for_each_character(word, [&](std::string_view character) {
      uint32_t& packed = characters.emplace_back();
      for (const char byte : character) packed = packed << 8 | static_cast<unsigned char>(byte);
    });
  }
  return characters;
}

// The work grows with the product of the lengths, and takes about a minute at the limit.
void require_comparable(std::string_view reference, std::string_view hypothesis) {
  constexpr int64_t kLongest = 250'000;
  const auto length = [](std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character); };
  if (length(reference) * length(hypothesis) <= kLongest * kLongest) return;
  fail(
      "the reference \"{:.40}...\" and its hypothesis have {} and {} characters, and the limit is about {} each; cut "
      "them into utterances",
      reference, length(reference), length(hypothesis), kLongest);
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
  require_comparable(reference, hypothesis);
  const std::vector<std::string_view> said = words_of(reference);
  const std::vector<std::string_view> heard = words_of(hypothesis);
  return {.words = align(said, heard),
          .characters = align(characters_of(said, false), characters_of(heard, false)),
          .characters_with_spaces = align(characters_of(said, true), characters_of(heard, true))};
}

std::vector<AlignedPair> align_texts(std::string_view reference, std::string_view hypothesis, ErrorUnit unit) {
  std::vector<AlignedPair> pairs;
  append_alignment(units_of(reference, unit), units_of(hypothesis, unit), pairs);
  return pairs;
}

}  // namespace ds
