// Products at fp16, bf16 and int8, against double precision on factors that the test rounds by itself.
#include <fmt/format.h>

#include <bit>
#include <fstream>
#include <limits>
#include <span>

#include "kernels/base/cpu/convert.h"
#include "kernels/base/cpu/gemm.h"
#include "tests/kernels/cpu/on_each_target.h"

namespace ds::kernels::cpu::narrow_test {
namespace {

using NarrowGemm = OnEachTarget;
DS_ON_EACH_TARGET(NarrowGemm);

#define DS_TEST_EACH_UNIT(Name)                              \
  void check_##Name();                                       \
  TEST_P(NarrowGemm, Name) { with_each_unit(check_##Name); } \
  void check_##Name()

constexpr std::array kNarrow = {Precision::fp16, Precision::bf16, Precision::int8};

// Every strip height, odd depths, and sizes on both sides of a panel and a block.
std::vector<std::array<int64_t, 3>> sizes() {
  std::vector<std::array<int64_t, 3>> all = {{0, 3, 5},    {3, 0, 5},     {1, 1, 1},     {2, 513, 15}, {25, 512, 33},
                                             {7, 14, 530}, {5, 1031, 40}, {48, 64, 304}, {33, 96, 48}};
  for (int64_t rows = 1; rows <= 13; ++rows) all.push_back({rows, 19, 147});
  return all;
}

HostMatrix with_significant_bits(HostMatrix x, int bits) {
  for (float& value : x.values) {
    int exponent = 0;
    const float fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
  }
  return x;
}

std::vector<float> exact(const HostMatrix& a, const HostMatrix& b, const HostMatrix& bias) {
  std::vector<float> c;
  for (int64_t r = 0; r < a.rows; ++r) {
    for (int64_t n = 0; n < b.cols; ++n) {
      double sum = bias.values[n];
      for (int64_t k = 0; k < b.rows; ++k) sum += static_cast<double>(a.at(r, k)) * b.at(k, n);
      c.push_back(static_cast<float>(sum));
    }
  }
  return c;
}

HostMatrix transposed(HostMatrix x) {
  const HostMatrix before = x;
  std::swap(x.rows, x.cols);
  for (int64_t i = 0; i < x.rows * x.cols; ++i) x.values[i] = before.at(i % x.cols, i / x.cols);
  return x;
}

std::vector<float> product(Precision precision, const HostMatrix& a, In b, Order order, const HostMatrix& bias,
                           int threads = 3) {
  CpuStream stream = stream_with(threads);
  std::vector<float> c(a.rows * bias.cols);
  multiply(stream, matrix_of(a.in()), b, order, precision, Addend::bias(bias.values.data()),
           {c.data(), a.rows, bias.cols});
  return c;
}

// Packing the weight whole, or a block at a time, must give the same bits.
std::vector<float> product(Precision precision, const HostMatrix& a, const HostMatrix& b, const HostMatrix& bias,
                           int threads = 3) {
  const HostMatrix weight = transposed(b);
  CpuStream stream = stream_with(threads);
  std::vector<float> c(a.rows * b.cols), memory(Packed::size(b.rows, b.cols, precision));
  const Packed packed(memory.data(), b.rows, b.cols, precision);
  pack(stream, weight.in(), Order::transposed, packed);
  multiply(stream, matrix_of(a.in()), packed, Addend::bias(bias.values.data()), {c.data(), a.rows, b.cols});
  EXPECT_TRUE(same_bits(c, product(precision, a, weight.in(), Order::transposed, bias, threads)));
  if (precision == Precision::bf16) {
    EXPECT_TRUE(same_bits(c, product(precision, a, b.in(), Order::as_is, bias, threads)));
  }
  return c;
}

// A weight as a file holds it, and the floats that it stands for.
struct TypedWeight {
  TypedWeight(HostMatrix weight, DType stored)
      : widened(std::move(weight)), type(stored), bytes(widened.values.size() * size_of(type)) {
    const int64_t cols = widened.cols;
    for (int64_t row = 0; row < widened.rows; ++row) {
      for (int64_t col = 0; col < cols; col += scaled_block_length(cols)) {
        const int64_t at = row * cols + col, count = std::min(scaled_block_length(cols), cols - col);
        scales.push_back(narrow(&widened.values[at], count, type, &bytes[at * size_of(type)]));
        widen(&bytes[at * size_of(type)], type, scales.back(), count, &widened.values[at]);
      }
    }
  }
  In in() const { return {bytes.data(), type, widened.rows, widened.cols, scales.data()}; }

  HostMatrix widened;
  DType type;
  std::vector<char> bytes;
  std::vector<float> scales;
};

DS_TEST_EACH_UNIT(AWeightOfAnyTypeGivesTheBitsOfTheFloatsThatItStandsFor) {
  Random random(RandomKey(7));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), weight(cols, depth, random), bias(1, cols, random);
    const HostMatrix dy(rows, cols, random), zeros(1, depth, random, 0);
    for (const Precision stored : kNarrow) {
      SCOPED_TRACE(fmt::format("{} x {} x {} of {}", rows, depth, cols, name_of(stored)));
      const TypedWeight typed(weight, weight_type(stored));
      EXPECT_TRUE(near(typed.widened.values, weight.values, stored == Precision::int8 ? 1.0F / 30 : 1.0F / 250));
      EXPECT_TRUE(same_bits(product(stored, a, typed.in(), Order::transposed, bias),
                            product(stored, a, weight.in(), Order::transposed, bias)));
      for (const Precision precision : {Precision::fp32, Precision::bf16}) {
        EXPECT_TRUE(same_bits(product(precision, a, typed.in(), Order::transposed, bias),
                              product(precision, a, typed.widened.in(), Order::transposed, bias)));
        EXPECT_TRUE(same_bits(product(precision, dy, typed.in(), Order::as_is, zeros),
                              product(precision, dy, typed.widened.in(), Order::as_is, zeros)));
      }
    }
  }
}

TEST_P(NarrowGemm, Bf16RoundsTiesToEvenAndKeepsWhatIsNotFinite) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const std::vector<float> values = {0x1.01p0F, 0x1.03p0F, -0x1.0101p0F, -1e-40F, kInfinity, 0x1.FFFp127F, NAN};
  std::vector<uint16_t> bits(values.size());
  narrow(values.data(), std::ssize(values), DType::bf16, bits.data());
  EXPECT_EQ(bits, (std::vector<uint16_t>{0x3F80, 0x3F82, 0xBF81, 0x8000, 0x7F80, 0x7F80, 0x7FC0}));
  EXPECT_TRUE(all_finite(bits.data(), DType::bf16, 4));
  EXPECT_FALSE(all_finite(bits.data(), DType::bf16, 5));
  EXPECT_TRUE(all_finite(values.data() + 5, DType::f32, 1));
  EXPECT_FALSE(all_finite(values.data() + 5, DType::f32, 2));
}

DS_TEST_EACH_UNIT(Bf16IsTheProductOfRoundedFactors) {
  Random random(RandomKey(1));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), b(depth, cols, random), bias(1, cols, random);
    EXPECT_TRUE(near(product(Precision::bf16, a, b, bias),
                     exact(with_significant_bits(a, 8), with_significant_bits(b, 8), bias), 2e-5F))
        << rows << " x " << depth << " x " << cols;
  }
}

TEST_P(NarrowGemm, AWeightThatFp16HoldsGivesTheBitsOfFp32) {
  Random random(RandomKey(2));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), bias(1, cols, random);
    HostMatrix b(depth, cols, random);
    for (float& value : b.values) value = std::round(1024 * value) / 1024;
    EXPECT_TRUE(is_exact_in_fp16(b.in()));
    EXPECT_EQ(product(Precision::fp16, a, b, bias), product(Precision::fp32, a, b, bias));
    if (b.values.empty()) continue;
    b.values.back() = 1.0001F;
    EXPECT_FALSE(is_exact_in_fp16(b.in()));
  }
}

TEST_P(NarrowGemm, Fp16RoundsOnlyTheRightFactor) {
  Random random(RandomKey(2));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), b(depth, cols, random), bias(1, cols, random);
    const HostMatrix storable = with_significant_bits(b, 11);
    EXPECT_TRUE(near(product(Precision::fp16, a, storable, bias), exact(a, storable, bias), 2e-6F)) << rows;
    EXPECT_TRUE(near(product(Precision::fp16, a, b, bias), exact(a, b, bias), 1e-3F)) << rows;
  }
}

// As docs/reference/files.md defines it.
std::vector<double> rotated(std::span<const float> block) {
  std::vector<double> turned(block.begin(), block.end());
  size_t first = 0;
  for (const unsigned size : {128, 64, 32, 16}) {
    for (; first + size <= block.size(); first += size) {
      for (unsigned j = 0; j < size; ++j) {
        turned[first + j] = 0;
        for (unsigned i = 0; i < size; ++i) {
          const int flips = std::popcount(i & j) + std::popcount(i & i >> 1);
          turned[first + j] += (flips % 2 == 0 ? 1 : -1) / std::sqrt(size) * block[first + i];
        }
      }
    }
  }
  return turned;
}

TEST_P(NarrowGemm, Int8StoresTheNearestStepsOfARotatedBlock) {
  Random random(RandomKey(8));
  for (const int64_t count : {1, 15, 16, 49, 128, 255, 461, 512}) {
    const HostMatrix block(1, count, random);
    const std::vector<double> expected = rotated(block.values);
    std::vector<int8_t> steps(count);
    const float scale = narrow(block.values.data(), count, DType::i8, steps.data());
    EXPECT_EQ(std::abs(std::ranges::max(steps, {}, [](int step) { return std::abs(step); })), 127);
    for (int64_t i = 0; i < count; ++i) ASSERT_NEAR(steps[i], expected[i] / scale, 0.501) << i << " of " << count;
  }
}

DS_TEST_EACH_UNIT(Int8IsExactForFactorsThatItStoresExactly) {
  Random random(RandomKey(3));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), b(depth, cols, random), bias(1, cols, random);
    EXPECT_TRUE(near(product(Precision::int8, a, b, bias), exact(a, b, bias), 2e-2F)) << rows;
    const HostMatrix left = TypedWeight(a, DType::i8).widened,
                     right = transposed(TypedWeight(transposed(b), DType::i8).widened);
    EXPECT_TRUE(near(product(Precision::int8, left, right, bias), exact(left, right, bias), 5e-5F))
        << rows << " x " << depth;
  }
}

DS_TEST_EACH_UNIT(Int8SumsTheLargestValuesWithoutOverflow) {
  Random random(RandomKey(4));
  const std::vector<int8_t> highest(kNarrowDepth, 127);
  const auto rows_of = [&](int64_t count, float value) {
    HostMatrix rows(count, 2 * kNarrowDepth, random);
    for (int64_t block = 0; block < 2 * count; ++block)
      widen(highest.data(), DType::i8, value / 127, kNarrowDepth, &rows.values[block * kNarrowDepth]);
    return rows;
  };
  for (const float left : {-3.0F, 3.0F}) {
    EXPECT_TRUE(near(product(Precision::int8, rows_of(2, left), transposed(rows_of(3, 2)), HostMatrix(1, 3, random, 0)),
                     std::vector<float>(6, 4 * left * kNarrowDepth), 1e-6F));
  }
}

// Without the rotation, the outlier would leave the other values about one step, and the error would be about 30%.
DS_TEST_EACH_UNIT(Int8KeepsSmallValuesBesideAnOutlier) {
  Random random(RandomKey(9));
  HostMatrix a(5, 768, random), b(768, 40, random);
  const HostMatrix zeros(1, b.cols, random, 0);
  for (int64_t r = 0; r < a.rows; ++r) a.values[r * a.cols + 77] = 100;
  std::fill_n(&b.values[77 * b.cols], b.cols, 0.0F);
  EXPECT_TRUE(near(product(Precision::int8, a, b, zeros), exact(a, b, zeros), 0.1F));
}

DS_TEST_EACH_UNIT(ALeftFactorInBf16AndAResultWithNoMemoryChangeNoBit) {
  Random random(RandomKey(10));
  CpuStream stream = stream_with(3);
  for (const auto [rows, depth, cols] : sizes()) {
    const TypedWeight a(HostMatrix(rows, depth, random), DType::bf16);
    const HostMatrix weight(cols, depth, random), bias(1, cols, random);
    for (const Precision precision : {Precision::bf16, Precision::int8}) {
      std::vector<float> heard(rows * cols, NAN);
      const WhenWhole keep = [&, width = cols](Range some, Range outputs, ConstMatrix values) {
        for (int64_t r = 0; r < some.size(); ++r)
          std::copy_n(values.row(r), outputs.size(), &heard[(some.begin + r) * width + outputs.begin]);
      };
      multiply(stream, a.in(), weight.in(), Order::transposed, precision, Addend::bias(bias.values.data()),
               {nullptr, rows, cols}, keep);
      EXPECT_TRUE(same_bits(heard, product(precision, a.widened, weight.in(), Order::transposed, bias)))
          << rows << " x " << depth;
    }
  }
}

DS_TEST_EACH_UNIT(ARowDependsOnNeitherOtherRowsNorThreadsAndKeepsItsNan) {
  Random random(RandomKey(5));
  HostMatrix a(27, 601, random), alone(1, 601, random);
  const HostMatrix b(601, 75, random), bias(1, 75, random);
  std::copy(alone.values.begin(), alone.values.end(), a.values.end() - a.cols);
  std::fill_n(a.values.begin(), a.cols, 0.0F);
  a.values[25 * a.cols + 7] = std::numeric_limits<float>::quiet_NaN();
  a.values[24 * a.cols] = 1e6;
  for (const Precision precision : kNarrow) {
    SCOPED_TRACE(name_of(precision));
    const std::vector<float> c = product(precision, a, b, bias);
    EXPECT_TRUE(same_bits({c.end() - b.cols, c.end()}, product(precision, alone, b, bias, 1)));
    EXPECT_TRUE(same_bits({c.begin(), c.begin() + b.cols}, bias.values));
    EXPECT_TRUE(std::all_of(&c[25 * b.cols], &c[26 * b.cols], [](float value) { return std::isnan(value); }));
  }
}

DS_TEST_EACH_UNIT(Bf16TransposedProductIsThatOfRoundedFactors) {
  CpuStream stream = stream_with(3);
  Random random(RandomKey(6));
  for (const auto [rows, depth, cols] : sizes()) {
    const HostMatrix a(rows, depth, random), b(depth, cols, random), zeros(1, cols, random, 0);
    const HostMatrix turned = transposed(a);
    HostMatrix c(rows, cols, random, 0);
    add_transposed_product(stream, matrix_of(turned.in()), matrix_of(b.in()), matrix_of(c.out()), Precision::bf16);
    EXPECT_TRUE(near(c.values, exact(with_significant_bits(a, 8), with_significant_bits(b, 8), zeros), 2e-5F)) << rows;
  }
}

TEST_P(NarrowGemm, AmxAndItsModelGiveTheBitsOfEveryOtherProductOfBytes) {
  Random random(RandomKey(11));
  const HostMatrix a(37, 601, random), b(601, 75, random), zeros(1, 75, random, 0);
  const HostMatrix one_block(37, 500, random), its_weight(500, 75, random);
  std::vector<std::vector<float>> in_int8, in_bf16;
  with_each_unit([&] {
    if (product_kernel(Precision::int8).values_in_word == 4)
      in_int8.push_back(product(Precision::int8, one_block, its_weight, zeros));
    in_bf16.push_back(product(Precision::bf16, a, b, zeros));
  });
  for (const std::vector<float>& c : in_int8) EXPECT_TRUE(same_bits(c, in_int8.at(0)));
  for (const std::vector<float>& c : in_bf16) EXPECT_TRUE(near(c, in_bf16.at(0), 2e-6F));
}

TEST(Amx, TheProcessorsTilesAreUsedIfItHasThem) {
  std::ifstream info("/proc/cpuinfo");
  const bool has_them = std::string(std::istreambuf_iterator<char>(info), {}).find(" amx_int8") != std::string::npos;
  EXPECT_EQ(can_use_amx_hardware(), has_them) << "Linux has refused their state, or they disagree with the model";
}

}  // namespace
}  // namespace ds::kernels::cpu::narrow_test
