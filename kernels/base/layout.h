#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ds {

// How the rows of a [total frames, width] matrix divide into sequences, stored one after another with no padding.
// It lives on the host and never changes. A batch may hold no sequences, and a sequence no frames.
class Layout {
 public:
  explicit Layout(std::vector<int32_t> lengths);

  int32_t count() const { return static_cast<int32_t>(lengths_.size()); }
  int32_t total() const { return offsets_.back(); }
  int32_t longest() const { return lengths_.empty() ? 0 : lengths_[longest_first_[0]]; }
  int32_t length(int32_t sequence) const { return lengths_[sequence]; }
  int32_t offset(int32_t sequence) const { return offsets_[sequence]; }

  std::span<const int32_t> lengths() const { return lengths_; }
  // count() + 1 first rows; the last is total().
  std::span<const int32_t> offsets() const { return offsets_; }
  // The sequences by falling length, ties in input order: the order in which recurrences step through them.
  std::span<const int32_t> longest_first() const { return longest_first_; }

  friend bool operator==(const Layout& a, const Layout& b) { return a.lengths_ == b.lengths_; }

 private:
  std::vector<int32_t> lengths_, offsets_, longest_first_;
};

}  // namespace ds
