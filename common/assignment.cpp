// The Hungarian method: rows join one by one, each along the shortest path that ends in a free column.
#include "common/assignment.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/error.h"

namespace ds {
namespace {

// Needs rows <= columns. Gives each column's row.
template <class Cost>
std::vector<int32_t> cheapest_owners(int32_t rows, int32_t columns, const Cost& cost) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  const int32_t root = columns;  // an extra column, where the joining row waits
  std::vector<int32_t> owner(columns + 1, kUnassigned), came_from(columns);
  std::vector<double> row_price(rows), column_price(columns + 1);
  for (int32_t joining = 0; joining < rows; ++joining) {
    std::vector<double> distance(columns, kFar);
    std::vector<bool> reached(columns + 1);
    int32_t at = root;
    owner[root] = joining;
    while (owner[at] != kUnassigned) {
      reached[at] = true;
      const int32_t row = owner[at];
      int32_t nearest = kUnassigned;
      for (int32_t column = 0; column < columns; ++column) {
        if (reached[column]) continue;
        const double through_row = cost(row, column) - row_price[row] - column_price[column];
        if (through_row < distance[column]) {
          distance[column] = through_row;
          came_from[column] = at;
        }
        if (nearest == kUnassigned || distance[column] < distance[nearest]) nearest = column;
      }
      const double step = distance[nearest];
      for (int32_t column = 0; column <= columns; ++column) {
        if (reached[column]) {
          row_price[owner[column]] += step;
          column_price[column] -= step;
        } else {
          distance[column] -= step;
        }
      }
      at = nearest;
    }
    for (; at != root; at = came_from[at]) owner[at] = owner[came_from[at]];
  }
  owner.pop_back();
  return owner;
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
