#include "engine/ops/top_k.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tests/support/device/arrays.h"
#include "tests/support/device/on_each_device.h"
#include "tests/support/errors.h"

namespace ds::test::top_k_test {
namespace {

constexpr RandomKey kKey(5);

// A stable sort of each whole row.
Favourites by_sorting(const Array& keys, const Array& values, int64_t k) {
  const int64_t width = keys.shape[1];
  Favourites expected;
  for (int64_t first = 0; first < std::ssize(keys.values); first += width) {
    const float* row = &keys.values[first];
    Labels order(width);
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](int32_t column) { return std::isnan(row[column]) || row[column] == -INFINITY; });
    std::stable_sort(order.begin(), order.end(), [&](int32_t a, int32_t b) { return row[a] > row[b]; });
    order.resize(k, -1);
    for (const int32_t column : order) {
      expected.columns.push_back(column);
      expected.values.push_back(column < 0 ? -INFINITY : values.values[first + column]);
    }
  }
  return expected;
}

void expect_as_sorted(Stream& stream, const Array& keys, int64_t k) {
  SCOPED_TRACE(::testing::Message() << k << " of " << to_string(keys.shape));
  const Array values = random_array(kKey / "values", keys.shape);
  Context ctx(stream, Mode::inference);
  const Favourites found = top_k(ctx, Var(keys.on(stream)), Var(values.on(stream)), k).to_host(stream);
  const Favourites expected = by_sorting(keys, values, k);
  EXPECT_EQ(found.columns, expected.columns);
  EXPECT_EQ(found.values, expected.values);
}

TEST_P(OnEachDevice, TopKMatchesAStableSort) {
  for (const auto [rows, width, k] : {std::array{0, 4, 2}, {3, 1, 1}, {4, 29, 29}, {3, 70, 15}, {2, 1025, 9}}) {
    Array keys = random_array(kKey / width, {rows, width}, -4, 4);
    expect_as_sorted(stream(), keys, k);
    for (float& key : keys.values) key = std::round(key);  // many ties, and both zeros
    expect_as_sorted(stream(), keys, k);
  }
}

// In the second row, the best keys are all one thread's, and there are more of them than a warp has lanes.
TEST_P(OnEachDevice, TopKTakesAVocabularyOfAnySize) {
  constexpr int64_t kClasses = 51866;
  Array keys = random_array(kKey, {2, kClasses});
  keys.values[kClasses - 1] = 2;
  for (int64_t column = 77; column < kClasses; column += 1024) keys.values[kClasses + column] = column < 40000 ? 2 : 3;
  expect_as_sorted(stream(), keys, 15);
}

TEST_P(OnEachDevice, TopKNeverChoosesNanOrMinusInfinity) {
  const Array keys{{3, 4}, {NAN, 1, -INFINITY, 2, NAN, NAN, NAN, NAN, INFINITY, -INFINITY, 0, INFINITY}};
  for (const int64_t k : {1, 4}) expect_as_sorted(stream(), keys, k);
}

TEST(TopK, P5ThreadsChangeNothing) {
  const auto cpu = kernels::open_stream(Device::cpu(), {.threads = 3});
  expect_as_sorted(*cpu, random_array(kKey, {70, 1025}), 4);
}

TEST_P(OnEachDevice, P3TopKRefusesForeignTensorsAndWrongSizes) {
  Context ctx(stream(), Mode::inference);
  const Var x(Tensor::zeros(stream(), {2, 3}));
  const auto other = kernels::open_stream(Device::cpu(1), {});
  EXPECT_THAT(error_of([&] { top_k(ctx, x, Var(Tensor::zeros(*other, {2, 3})), 1); }), Mentions("top_k", "cpu:1"));
  EXPECT_THAT(error_of([&] { top_k(ctx, x, Var(Tensor::zeros(stream(), {3, 2})), 1); }), Mentions("top_k", "[3, 2]"));
  for (const int64_t k : {0, 4}) EXPECT_THAT(error_of([&] { top_k(ctx, x, k); }), Mentions("top_k", "3 columns"));
}

}  // namespace
}  // namespace ds::test::top_k_test
