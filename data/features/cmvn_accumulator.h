#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "data/features/cmvn.h"

namespace ds::data {

// Totals are kept in fixed point, where addition is exact. So threads may add utterances in any order, and the result
// has the same bits.
class CmvnAccumulator {
 public:
  explicit CmvnAccumulator(int width) : sums_(width), squares_(width) {}

  // One utterance's [frames, width]. Throws, and adds nothing, if a value is not finite or is absurdly large.
  void add(std::span<const float> features);
  // Throws if no frame was added.
  Cmvn result() const;

 private:
  using Fixed = __int128_t;

  mutable std::mutex mutex_;
  int64_t count_ = 0;
  std::vector<Fixed> sums_, squares_;
};

}  // namespace ds::data
