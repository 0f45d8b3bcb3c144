// The best alignment of two sequences: the one with the fewest errors and, of those, the fewest substitutions.
//
// Cell (i, j) of the table stands for i units of the reference against j of the hypothesis. Myers's bit-parallel method
// finds the fewest errors 64 cells at a time, but cannot break ties. So it only marks out the corridor in which all
// paths with the fewest errors run, and the plain recurrence breaks the ties there. The corridor is narrow even for
// unrelated texts. Memory is linear in the lengths.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "engine/metrics/error_rate.h"

namespace ds {

// The words of a text, or its characters without spaces.
std::vector<std::string_view> units_of(std::string_view text, ErrorUnit unit);

// Refers to the units, and must not outlive them.
class EditTable {
 public:
  using Units = std::span<const std::string_view>;

  // Throws if the work would take many minutes.
  EditTable(Units reference, Units hypothesis);

  EditCounts counts() const;
  std::vector<AlignedPair> alignment() const;

 private:
  // The paths from cell (top, left) to cell (bottom, right).
  struct Box {
    int64_t top, bottom, left, right;

    int64_t rows() const { return bottom - top; }
    int64_t columns() const { return right - left; }
  };
  // The table as it is seen from one of its two ends.
  struct View {
    std::vector<int32_t> reference, hypothesis;  // equal units have equal numbers
    std::vector<int64_t> first, last;            // the corridor's columns in each row
  };
  // Which of the corridor's two edges run through a box.
  struct Edges {
    bool left = true, right = true;
  };

  Box whole() const { return {0, std::ssize(reference_), 0, std::ssize(hypothesis_)}; }
  Box mirrored(const Box& box) const;
  std::vector<int64_t> errors_after(int64_t rows, const View& view, const Box& box, int64_t bound);
  void mark_corridor(const Box& box, int64_t bound, Edges edges);
  static std::vector<int64_t> gains_after(int64_t rows, const View& view, const Box& box);
  void append_alignment(const Box& box, std::vector<AlignedPair>& pairs) const;

  Units reference_, hypothesis_;
  View forward_, backward_;
  std::vector<uint64_t> rows_with_;  // for each unit, its places in a stripe of 64 rows; zero between stripes
};

}  // namespace ds
