#include "common/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ds {
namespace {

// Two letters that have changed places are one slip.
size_t spelling_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1), above = row, two_above = row;
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above = std::exchange(above, row);
    row[0] = i;
    for (size_t j = 1; j < row.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_spelling(std::string_view word, std::span<const std::string> known) {
  std::string best;
  size_t limit = 2 + word.size() / 4;
  for (const std::string& candidate : known) {
    const size_t distance = spelling_distance(word, candidate);
    if (distance < limit) {
      limit = distance;
      best = candidate;
    }
  }
  return best;
}

std::string nearest_option(std::string_view name, std::span<const std::string> known) {
  if (std::string meant = nearest_spelling(name, known); !meant.empty()) return meant;
  const auto first_starting = [&](const std::string& start) {
    const auto found = std::ranges::find_if(known, [&](const std::string& each) { return each.starts_with(start); });
    return found == known.end() ? std::string() : *found;
  };
  if (std::string longer = first_starting(std::string(name) + '-'); !longer.empty()) return longer;
  const std::string dashes(name.substr(0, name.find_first_not_of('-')));
  const std::string but_last_word(name.substr(0, name.rfind('-') + 1));
  if (but_last_word == dashes) return "";  // it has one word
  const std::string last_word = dashes + std::string(name.substr(but_last_word.size()));
  return std::ranges::count(known, last_word) > 0 ? last_word : first_starting(but_last_word);
}

std::string did_you_mean(std::string_view word, std::span<const std::string> known) {
  const std::string meant = nearest_spelling(word, known);
  return meant.empty() ? "" : "; did you mean " + meant + '?';
}

}  // namespace ds
