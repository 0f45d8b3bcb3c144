// Seeded host data for tests, and comparisons that say where two arrays differ.
#pragma once

#include <gtest/gtest.h>

#include <span>
#include <vector>

#include "common/random.h"
#include "engine/core/targets.h"
#include "engine/core/var.h"

namespace ds::test {

using Floats = std::vector<float>;
using Doubles = std::vector<double>;
using Lengths = std::vector<int32_t>;
using Labels = std::vector<int32_t>;

struct Array {
  Shape shape;
  Floats values;

  // A narrow type is for a GPU.
  Tensor on(Stream& stream, DType dtype = DType::f32) const;
  Array rounded_to(DType dtype) const;
};

// The values of a tensor of any floating type. It waits for them.
Floats floats_of(Stream& stream, const Tensor& tensor);

// Rows of equal width, divided into sequences.
struct Sequences {
  Lengths lengths;
  Array frames;

  Sequences only(int32_t sequence) const;
  Var on(Stream& stream, Gradient gradient = {}) const;
};

// Uniform in [low, high).
Array random_array(RandomKey key, Shape shape, double low = -1, double high = 1);
Sequences random_sequences(RandomKey key, Lengths lengths, int64_t width, double low = -1, double high = 1);
// Whole numbers from -reach to reach, whose products and short sums are exact in 16 bits.
Array small_integers(RandomKey key, Shape shape, int reach = 1);
// Each in [0, longest].
Lengths random_lengths(RandomKey key, int count, int32_t longest);
// Batches that break careless kernels: unsorted, with ties, with empty sequences, of one frame, of nothing at all.
std::vector<Lengths> awkward_batches();

// Lengths at the edges of a tile of 64 rows.
inline Lengths tile_edge_lengths() { return {64, 0, 129, 1, 65, 63}; }

Targets make_targets(std::span<const Labels> transcripts);

inline Doubles widen(std::span<const float> values) { return {values.begin(), values.end()}; }
double dot(const double* a, const double* b, int64_t count);
double l2_norm(const Doubles& values);
Doubles log_softmax_of_rows(const Doubles& scores, int64_t width);

// No element differs by more than `limit`. Infinities and NaNs must match.
::testing::AssertionResult within(std::span<const float> found, const Doubles& expected, double limit);
// The same, where the limit is `tolerance` times the largest finite expected magnitude, or times 1 if that is more.
::testing::AssertionResult close(std::span<const float> found, const Doubles& expected, double tolerance);
// |found - expected| <= tolerance * |expected|, in the L2 norm.
::testing::AssertionResult close_in_norm(const Doubles& found, const Doubles& expected, double tolerance);
::testing::AssertionResult same_bits(std::span<const float> found, std::span<const float> expected);

// Rounding alone stays under this, as a tolerance of close().
constexpr double kRounding = 5e-5;

// P4's standard: the same bits on the CPU, and the same within rounding on a GPU.
::testing::AssertionResult same_result(Device device, std::span<const float> found, std::span<const float> expected,
                                       double tolerance = kRounding);

}  // namespace ds::test
