#include "data/features/cmvn.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/error.h"
#include "common/strings.h"

namespace ds::data {

Cmvn Cmvn::from_kaldi(std::span<const double> matrix) {
  if (matrix.size() < 4 || matrix.size() % 2 != 0)
    fail("CMVN statistics are 2 rows of at least 2 numbers, not {}", counted(std::ssize(matrix), "number"));
  if (!std::all_of(matrix.begin(), matrix.end(), [](double value) { return std::isfinite(value); }))
    fail("the CMVN statistics hold a number that is not finite");
  const size_t width = matrix.size() / 2 - 1;
  const auto sums = matrix.first(width), squares = matrix.subspan(width + 1, width);
  if (matrix[width] < 1) fail("the CMVN statistics count {} frames, and need at least 1", matrix[width]);
  if (*std::min_element(squares.begin(), squares.end()) < 0) fail("the CMVN statistics have a negative sum of squares");
  return {.count = matrix[width], .sums = {sums.begin(), sums.end()}, .squares = {squares.begin(), squares.end()}};
}

Cmvn Cmvn::from_text(std::string_view text) {
  if (text.empty()) return {};
  std::vector<double> matrix;
  for (const std::string_view word : split(text, ' ')) {
    const char* end = word.data() + word.size();
    const auto result = std::from_chars(word.data(), end, matrix.emplace_back());
    if (result.ec != std::errc() || result.ptr != end)
      fail("the CMVN statistics hold \"{:.40}\", which is not a number", word);
  }
  return from_kaldi(matrix);
}

std::string Cmvn::text() const {
  return empty() ? "" : fmt::format("{} {} {} 0", fmt::join(sums, " "), count, fmt::join(squares, " "));
}

}  // namespace ds::data
