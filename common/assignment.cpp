#include "common/assignment.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/hungarian.h"

namespace ds {
namespace {

// Needs rows <= columns. Gives each column's row.
template <class Cost>
std::vector<int32_t> cheapest_owners(int32_t rows, int32_t columns, const Cost& cost) {
  static_assert(HungarianColumn::kFree == kUnassigned);
  std::vector<HungarianColumn> state(columns + 1);
  pair_cheapest(rows, columns, cost, state.data());
  std::vector<int32_t> owners(columns);
  for (int32_t column = 0; column < columns; ++column) owners[column] = state[column].owner;
  return owners;
}

}  // namespace

std::vector<int32_t> best_assignment(std::span<const double> gains, int32_t rows, int32_t columns) {
  if (std::ssize(gains) != int64_t{rows} * columns)
    fail("best_assignment: {} gains are not {} rows of {}", gains.size(), rows, columns);
  if (!std::all_of(gains.begin(), gains.end(), [](double gain) { return std::isfinite(gain); }))
    fail("best_assignment: a gain is not finite");
  const auto cost = [&](int64_t row, int64_t column) { return -gains[row * columns + column]; };
  if (rows > columns) return cheapest_owners(columns, rows, [&](int32_t a, int32_t b) { return cost(b, a); });

  const std::vector<int32_t> owners = cheapest_owners(rows, columns, cost);
  std::vector<int32_t> assignment(rows);
  for (int32_t column = 0; column < columns; ++column) {
    if (owners[column] != kUnassigned) assignment[owners[column]] = column;
  }
  return assignment;
}

}  // namespace ds
