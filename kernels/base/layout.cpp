#include "kernels/base/layout.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "common/error.h"

namespace ds {

Layout::Layout(std::vector<int32_t> lengths) : lengths_(std::move(lengths)), longest_first_(lengths_.size()) {
  int64_t total = 0;
  offsets_.reserve(lengths_.size() + 1);
  offsets_.push_back(0);
  for (const int32_t length : lengths_) {
    if (length < 0) fail("layout: a sequence cannot have {} frames", length);
    total += length;
    if (total > std::numeric_limits<int32_t>::max()) fail("layout: a batch cannot hold 2^31 frames or more");
    offsets_.push_back(static_cast<int32_t>(total));
  }
  std::iota(longest_first_.begin(), longest_first_.end(), 0);
  std::stable_sort(longest_first_.begin(), longest_first_.end(),
                   [this](int32_t a, int32_t b) { return lengths_[a] > lengths_[b]; });
}

}  // namespace ds
