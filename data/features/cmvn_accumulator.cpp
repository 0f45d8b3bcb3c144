#include "data/features/cmvn_accumulator.h"

#include <cmath>

#include "common/error.h"

namespace ds::data {
namespace {

// The totals have room for 10^8 utterances at the limit.
constexpr int kFractionBits = 50;
constexpr double kMaxSquares = 1e15;

}  // namespace

void CmvnAccumulator::add(std::span<const float> features) {
  const size_t width = sums_.size();
  if (features.size() % width != 0) fail("{} values are not whole frames of {} features", features.size(), width);
  std::vector<double> sums(width), squares(width);
  for (size_t row = 0; row < features.size(); row += width) {
    for (size_t column = 0; column < width; ++column) {
      const double value = features[row + column];
      sums[column] += value;
      squares[column] += value * value;
    }
  }
  for (size_t column = 0; column < width; ++column) {
    if (!(squares[column] <= kMaxSquares))
      fail("feature column {} holds values that are not finite or are too large to normalise", column + 1);
  }

  const std::lock_guard lock(mutex_);
  count_ += static_cast<int64_t>(features.size() / width);
  for (size_t column = 0; column < width; ++column) {
    sums_[column] += static_cast<Fixed>(std::ldexp(sums[column], kFractionBits));
    squares_[column] += static_cast<Fixed>(std::ldexp(squares[column], kFractionBits));
  }
}

Cmvn CmvnAccumulator::result() const {
  const std::lock_guard lock(mutex_);
  if (count_ == 0) fail("--normalize global has no frames to take its statistics from");
  Cmvn cmvn{.count = static_cast<double>(count_)};
  for (const Fixed sum : sums_) cmvn.sums.push_back(std::ldexp(static_cast<double>(sum), -kFractionBits));
  for (const Fixed sum : squares_) cmvn.squares.push_back(std::ldexp(static_cast<double>(sum), -kFractionBits));
  return cmvn;
}

}  // namespace ds::data
