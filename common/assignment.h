#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds {

constexpr int32_t kUnassigned = -1;

// Pairs min(rows, columns) rows with as many columns so that the sum of their [rows, columns] `gains` is greatest.
// Gives each row's column, or kUnassigned. Takes cubic time. Throws if a gain is not finite.
std::vector<int32_t> best_assignment(std::span<const double> gains, int32_t rows, int32_t columns);

}  // namespace ds
