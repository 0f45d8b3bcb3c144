#include "data/text/look_alikes.h"

#include <gtest/gtest.h>

namespace ds::test::look_alikes_test {
namespace {

TEST(LookAlikes, ALabelIsSpeltAsItIsOrElseByItsSoundInLatinLetters) {
  const data::Labels known({"_", "a", "h", "s", "z", "é"}, 0), wanted({"é", "_", "ш", "ზ", "A", "q", "7"}, 1);
  const std::vector<std::vector<int>> expected = {{5}, {}, {3}, {4}, {1}, {}, {}};
  EXPECT_EQ(data::spell_in_labels(wanted, known), expected);
}

}  // namespace
}  // namespace ds::test::look_alikes_test
