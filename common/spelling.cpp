#include "common/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace ds {
namespace {

size_t spelling_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter != b[j - 1])}));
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

}  // namespace ds
