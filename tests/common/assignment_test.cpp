#include "common/assignment.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "common/random.h"

namespace ds::assignment_test {
namespace {

TEST(Assignment, MatchesBruteForceOnEveryShape) {
  Random random(RandomKey(5));
  for (int trial = 0; trial < 500; ++trial) {
    const auto rows = static_cast<int32_t>(random.below(6)), columns = static_cast<int32_t>(random.below(6));
    std::vector<double> gains(rows * columns);
    for (double& gain : gains) gain = static_cast<double>(random.below(9) - 4);  // ties and losses too
    const auto sum_of = [&](const std::vector<int32_t>& choice) {
      double sum = 0;
      for (int32_t row = 0; row < rows; ++row)
        sum += choice[row] != kUnassigned && choice[row] < columns ? gains[row * columns + choice[row]] : 0;
      return sum;
    };
    std::vector<int32_t> order(std::max(rows, columns));
    std::iota(order.begin(), order.end(), 0);
    double best = sum_of(order);
    while (std::next_permutation(order.begin(), order.end())) best = std::max(best, sum_of(order));

    const std::vector<int32_t> found = best_assignment(gains, rows, columns);
    ASSERT_EQ(found.size(), rows);
    std::set<int32_t> used(found.begin(), found.end());
    used.erase(kUnassigned);
    EXPECT_EQ(used.size(), std::min(rows, columns));
    EXPECT_EQ(sum_of(found), best) << "trial " << trial;
  }
}

}  // namespace
}  // namespace ds::assignment_test
