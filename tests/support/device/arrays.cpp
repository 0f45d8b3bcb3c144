#include "tests/support/device/arrays.h"

#include "engine/core/host_tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace ds::test {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

AssertionResult wrong_size(size_t found, size_t expected) {
  return AssertionFailure() << fmt::format("there are {} values, not {}", found, expected);
}

template <class Expected, class Agree>
AssertionResult all_agree(std::span<const float> found, const Expected& expected, const Agree& agree) {
  if (found.size() != expected.size()) return wrong_size(found.size(), expected.size());
  std::vector<size_t> wrong;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!agree(found[i], expected[i])) wrong.push_back(i);
  }
  if (wrong.empty()) return AssertionSuccess();
  std::string text = fmt::format("{} of {} values differ, the last at {}", wrong.size(), found.size(), wrong.back());
  wrong.resize(std::min<size_t>(wrong.size(), 4));
  for (const size_t i : wrong) text += fmt::format("; [{}] is {:.9g}, not {:.9g}", i, found[i], expected[i]);
  return AssertionFailure() << text;
}

}  // namespace

Tensor Array::on(Stream& stream, DType dtype) const {
  if (dtype == DType::f32) return Tensor::from_host(stream, shape, values);
  return Tensor::constant(stream, HostTensor(shape, values).as(dtype));
}

Array Array::rounded_to(DType dtype) const { return {shape, HostTensor(shape, values).as(dtype).floats()}; }

Floats floats_of(Stream& stream, const Tensor& tensor) {
  return tensor.dtype() == DType::f32 ? tensor.to_host(stream) : tensor.on_host(stream).floats();
}

Array small_integers(RandomKey key, Shape shape, int reach) {
  Array array = random_array(key, std::move(shape), -reach, reach + 1);
  for (float& value : array.values) value = std::min<float>(std::floor(value), reach);
  return array;
}

Sequences Sequences::only(int32_t sequence) const {
  const int64_t width = frames.shape[1];
  const int32_t length = lengths[sequence];
  const auto first = frames.values.begin() + Layout(lengths).offset(sequence) * width;
  return {{length}, {{length, width}, Floats(first, first + length * width)}};
}

Var Sequences::on(Stream& stream, Gradient gradient) const {
  return Var(frames.on(stream), make_layout(lengths), std::move(gradient));
}

Array random_array(RandomKey key, Shape shape, double low, double high) {
  Random random(key);
  Floats values(element_count(shape));
  for (float& value : values) value = static_cast<float>(random.uniform(low, high));
  return {std::move(shape), std::move(values)};
}

Sequences random_sequences(RandomKey key, Lengths lengths, int64_t width, double low, double high) {
  Array frames = random_array(key, {Layout(lengths).total(), width}, low, high);
  return {std::move(lengths), std::move(frames)};
}

Lengths random_lengths(RandomKey key, int count, int32_t longest) {
  Random random(key);
  Lengths lengths(count);
  for (int32_t& length : lengths) length = static_cast<int32_t>(random.below(longest + 1));
  return lengths;
}

std::vector<Lengths> awkward_batches() { return {{3, 7, 1, 7}, {0, 5, 0, 2, 0}, {1}, {0, 0}, {}}; }

Targets make_targets(std::span<const Labels> transcripts) {
  Lengths lengths;
  Labels labels;
  for (const Labels& transcript : transcripts) {
    lengths.push_back(static_cast<int32_t>(transcript.size()));
    labels.insert(labels.end(), transcript.begin(), transcript.end());
  }
  return {make_layout(std::move(lengths)), std::move(labels)};
}

double dot(const double* a, const double* b, int64_t count) {
  // Four chains of additions overlap in the processor, which makes the large references several times faster.
  double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    s0 += a[i] * b[i];
    s1 += a[i + 1] * b[i + 1];
    s2 += a[i + 2] * b[i + 2];
    s3 += a[i + 3] * b[i + 3];
  }
  for (; i < count; ++i) s0 += a[i] * b[i];
  return s0 + s1 + s2 + s3;
}

double l2_norm(const Doubles& values) { return std::sqrt(dot(values.data(), values.data(), std::ssize(values))); }

Doubles log_softmax_of_rows(const Doubles& scores, int64_t width) {
  Doubles result = scores;
  for (auto row = result.begin(); row != result.end(); row += width) {
    const double top = *std::max_element(row, row + width);
    double sum = 0;
    for (int64_t k = 0; k < width; ++k) sum += std::exp(row[k] - top);
    for (int64_t k = 0; k < width; ++k) row[k] = row[k] - top - std::log(sum);
  }
  return result;
}

AssertionResult within(std::span<const float> found, const Doubles& expected, double limit) {
  const auto agree = [limit](double a, double b) {
    return a == b || std::abs(a - b) <= limit || (std::isnan(a) && std::isnan(b));
  };
  return all_agree(found, expected, agree) << fmt::format(" (the limit is {:.3g})", limit);
}

AssertionResult close(std::span<const float> found, const Doubles& expected, double tolerance) {
  double scale = 1;
  for (const double value : expected) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  return within(found, expected, tolerance * scale);
}

AssertionResult close_in_norm(const Doubles& found, const Doubles& expected, double tolerance) {
  if (found.size() != expected.size()) return wrong_size(found.size(), expected.size());
  Doubles errors = found;
  for (size_t i = 0; i < errors.size(); ++i) errors[i] -= expected[i];
  if (l2_norm(errors) <= tolerance * l2_norm(expected)) return AssertionSuccess();
  return AssertionFailure() << fmt::format("the error's norm is {:.3g}, more than {} of the expected norm {:.3g}",
                                           l2_norm(errors), tolerance, l2_norm(expected));
}

AssertionResult same_bits(std::span<const float> found, std::span<const float> expected) {
  return all_agree(found, expected,
                   [](float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); });
}

AssertionResult same_result(Device device, std::span<const float> found, std::span<const float> expected,
                            double tolerance) {
  return device.is_cuda() ? close(found, widen(expected), tolerance) : same_bits(found, expected);
}

}  // namespace ds::test
