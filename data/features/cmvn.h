// The statistics of global mean and variance normalisation.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ds::data {

// Of each column, over `count` frames.
struct Cmvn {
  double count = 0;
  std::vector<double> sums, squares;

  // From Kaldi's [2, width + 1] matrix, row after row. Throws if the numbers cannot be such statistics.
  static Cmvn from_kaldi(std::span<const double> matrix);
  // Reads text() back exactly. Throws as from_kaldi() does.
  static Cmvn from_text(std::string_view text);
  // The numbers of Kaldi's matrix on one line, or "" if empty().
  std::string text() const;

  bool empty() const { return sums.empty(); }
  int width() const { return static_cast<int>(sums.size()); }
  bool operator==(const Cmvn&) const = default;
};

}  // namespace ds::data
