#include "engine/metrics/edit_table.h"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "common/error.h"

namespace ds {
namespace {

constexpr int64_t kStripeRows = 64;
// A box of so few rows joins the corridor whole.
constexpr int64_t kLeafRows = 32;
// Each takes a minute or two.
constexpr int64_t kMostBandCells = 1'000'000'000'000, kMostCorridorCells = 100'000'000'000;
constexpr int64_t kOutsideBand = int64_t{1} << 60;

// A cost holds the errors in its high half and the substitutions in its low half, so that one minimum breaks ties. A
// path's gain is what it saves over a path of gaps alone, so a cell that was never computed may be taken for zero.
constexpr int64_t kGapCost = int64_t{1} << 32;
constexpr int64_t kMatchGain = 2 * kGapCost, kSubstitutionGain = kMatchGain - (kGapCost + 1);

// Myers (1999), in Hyyrö's form. steps[j] is how the errors change from column j to j + 1: above the stripe on entry,
// and in its last row on return.
void cross_stripe(const uint64_t* rows_with, int64_t rows, std::span<const int32_t> columns, int8_t* steps) {
  uint64_t rises_down = ~uint64_t{0}, falls_down = 0;
  for (const int32_t unit : columns) {
    const uint64_t rise_in = *steps > 0, fall_in = *steps < 0;
    const uint64_t matches = rows_with[unit] | fall_in;
    const uint64_t same_as_diagonal = (((matches & rises_down) + rises_down) ^ rises_down) | matches | falls_down;
    const uint64_t rises = falls_down | ~(same_as_diagonal | rises_down), falls = rises_down & same_as_diagonal;
    *steps++ = static_cast<int8_t>((rises >> (rows - 1) & 1) - (falls >> (rows - 1) & 1));
    const uint64_t rises_above = rises << 1 | rise_in, falls_above = falls << 1 | fall_in;
    rises_down = falls_above | ~(same_as_diagonal | rises_above);
    falls_down = rises_above & same_as_diagonal;
  }
}

[[noreturn]] void refuse_long_work(int64_t rows, int64_t columns) {
  fail("aligning {} units with {} that differ so much would take too long; cut them into utterances", rows, columns);
}

}  // namespace

EditTable::EditTable(Units reference, Units hypothesis) : reference_(reference), hypothesis_(hypothesis) {
  std::unordered_map<std::string_view, int32_t> numbers;
  const auto numbered = [&](Units units) {
    std::vector<int32_t> all;
    all.reserve(units.size());
    for (const std::string_view unit : units) all.push_back(numbers.try_emplace(unit, numbers.size()).first->second);
    return all;
  };
  const int64_t rows = whole().rows(), columns = whole().columns();
  forward_ = {numbered(reference), numbered(hypothesis), std::vector(rows + 1, columns),
              std::vector<int64_t>(rows + 1)};
  backward_.reference.assign(forward_.reference.rbegin(), forward_.reference.rend());
  backward_.hypothesis.assign(forward_.hypothesis.rbegin(), forward_.hypothesis.rend());
  rows_with_.resize(numbers.size());

  mark_corridor(whole(), std::abs(columns - rows) + kStripeRows, {});
  int64_t cells = 0;
  for (int64_t i = rows; i >= 0; --i) {
    backward_.first.push_back(columns - forward_.last[i]);
    backward_.last.push_back(columns - forward_.first[i]);
    cells += forward_.last[i] - forward_.first[i];
  }
  if (cells > kMostCorridorCells) refuse_long_work(rows, columns);
}

EditTable::Box EditTable::mirrored(const Box& box) const {
  const Box all = whole();
  return {all.bottom - box.bottom, all.bottom - box.top, all.right - box.right, all.right - box.left};
}

// The errors in each column of the box after its first `rows`. They are exact on every path that crosses the box with
// at most `bound` errors, which keeps to Ukkonen's band of diagonals, and elsewhere never too few.
std::vector<int64_t> EditTable::errors_after(int64_t rows, const View& view, const Box& box, int64_t bound) {
  const int64_t slant = box.columns() - box.rows(), below = (bound - slant) / 2, above = (bound + slant) / 2;
  std::vector<int8_t> steps(box.columns(), 1);
  int64_t from = 0, errors_at_from = 0;
  for (int64_t row = 0; row < rows; row += kStripeRows) {
    const auto stripe = std::span(view.reference).subspan(box.top + row, std::min(kStripeRows, rows - row));
    for (; from < row - below; ++from) errors_at_from += steps[from];
    const int64_t to = std::min(box.columns(), row + std::ssize(stripe) + above);
    for (size_t i = 0; i < stripe.size(); ++i) rows_with_[stripe[i]] |= uint64_t{1} << i;
    cross_stripe(rows_with_.data(), std::ssize(stripe), std::span(view.hypothesis).subspan(box.left + from, to - from),
                 steps.data() + from);
    for (const int32_t unit : stripe) rows_with_[unit] = 0;
    errors_at_from += std::ssize(stripe);
  }
  std::vector<int64_t> errors(box.columns() + 1, kOutsideBand);
  errors[from] = errors_at_from;
  for (int64_t j = from; j < box.columns(); ++j) errors[j + 1] = errors[j] + steps[j];
  return errors;
}

// Best paths cannot cross without meeting, so each edge of the corridor is one of them. Hirschberg's halving follows
// it. `bound` is a guess at the errors for the whole table, and their number for its parts.
void EditTable::mark_corridor(const Box& box, int64_t bound, Edges edges) {
  if (box.rows() <= kLeafRows) {
    for (int64_t i = box.top; i <= box.bottom; ++i) {
      forward_.first[i] = std::min(forward_.first[i], box.left);
      forward_.last[i] = std::max(forward_.last[i], box.right);
    }
    return;
  }
  const auto [shorter, longer] = std::minmax<int64_t>({box.rows(), box.columns()});
  if (shorter * std::min(bound, longer) > kMostBandCells) refuse_long_work(whole().rows(), whole().columns());

  struct Crossing {
    int64_t column = 0, before = kOutsideBand, after = kOutsideBand;

    int64_t errors() const { return before + after; }
  };
  const int64_t middle = box.top + box.rows() / 2;
  Crossing leftmost, rightmost;
  {
    const std::vector<int64_t> before = errors_after(middle - box.top, forward_, box, bound);
    const std::vector<int64_t> after = errors_after(box.bottom - middle, backward_, mirrored(box), bound);
    for (int64_t j = 0; j <= box.columns(); ++j) {
      const Crossing crossing{box.left + j, before[j], after[box.columns() - j]};
      if (crossing.errors() < leftmost.errors()) leftmost = crossing;
      if (crossing.errors() <= rightmost.errors()) rightmost = crossing;
    }
  }
  if (leftmost.errors() > bound) return mark_corridor(box, std::min(leftmost.errors(), 4 * bound), edges);

  const auto follow = [&](const Crossing& crossing, Edges which) {
    mark_corridor({box.top, middle, box.left, crossing.column}, crossing.before, which);
    mark_corridor({middle, box.bottom, crossing.column, box.right}, crossing.after, which);
  };
  if (leftmost.column == rightmost.column) return follow(leftmost, edges);
  if (edges.left) follow(leftmost, {.right = false});
  if (edges.right) follow(rightmost, {.left = false});
}

// The gain in each column of the box after its first `rows`: exact on the best paths, and elsewhere never too high.
std::vector<int64_t> EditTable::gains_after(int64_t rows, const View& view, const Box& box) {
  std::vector<int64_t> gains(box.columns() + 1);
  const int32_t* const heard = view.hypothesis.data() + box.left;
  for (int64_t i = box.top + 1; i <= box.top + rows; ++i) {
    const int64_t from = std::max<int64_t>(view.first[i] - box.left, 1);
    const int64_t to = std::min(view.last[i], box.right) - box.left;
    const int32_t said = view.reference[i - 1];
    int64_t diagonal = gains[from - 1], left = diagonal;
    for (int64_t j = from; j <= to; ++j) {
      const int64_t paired = diagonal + (said == heard[j - 1] ? kMatchGain : kSubstitutionGain);
      diagonal = gains[j];
      gains[j] = left = std::max(left, std::max(paired, diagonal));
    }
  }
  return gains;
}

EditCounts EditTable::counts() const {
  const int64_t rows = whole().rows(), columns = whole().columns();
  // Texts with no unit in common, as in different case, have the widest corridor. The reference has the low numbers.
  const bool may_match = rows > 0 && columns > 0 &&
                         *std::min_element(forward_.hypothesis.begin(), forward_.hypothesis.end()) <=
                             *std::max_element(forward_.reference.begin(), forward_.reference.end());
  const int64_t gain =
      may_match ? gains_after(rows, forward_, whole()).back() : std::min(rows, columns) * kSubstitutionGain;
  const int64_t cost = (rows + columns) * kGapCost - gain;
  // Deletions exceed insertions by the difference in length, which settles both.
  const int64_t substitutions = cost % kGapCost;
  const int64_t gaps = cost / kGapCost - substitutions;
  const int64_t deletions = (gaps + rows - columns) / 2;
  return {substitutions, deletions, gaps - deletions, rows};
}

// Hirschberg's method: find where a best alignment crosses the middle of the reference, and align each side.
void EditTable::append_alignment(const Box& box, std::vector<AlignedPair>& pairs) const {
  const Units said = reference_.subspan(box.top, box.rows()), heard = hypothesis_.subspan(box.left, box.columns());
  if (said.empty() || heard.empty()) {
    for (const std::string_view unit : said) pairs.push_back({unit, {}});
    for (const std::string_view unit : heard) pairs.push_back({{}, unit});
    return;
  }
  if (said.size() == 1) {
    auto partner = std::find(heard.begin(), heard.end(), said[0]);
    if (partner == heard.end()) partner = heard.begin();
    for (auto unit = heard.begin(); unit != heard.end(); ++unit)
      pairs.push_back({unit == partner ? said[0] : std::string_view(), *unit});
    return;
  }
  const int64_t middle = box.top + box.rows() / 2, width = box.columns();
  int64_t cut = 0;
  {
    const std::vector<int64_t> before = gains_after(middle - box.top, forward_, box);
    const std::vector<int64_t> after = gains_after(box.bottom - middle, backward_, mirrored(box));
    for (int64_t j = 1; j <= width; ++j) {
      if (before[j] + after[width - j] >= before[cut] + after[width - cut]) cut = j;
    }
  }
  append_alignment({box.top, middle, box.left, box.left + cut}, pairs);
  append_alignment({middle, box.bottom, box.left + cut, box.right}, pairs);
}

std::vector<AlignedPair> EditTable::alignment() const {
  std::vector<AlignedPair> pairs;
  append_alignment(whole(), pairs);
  return pairs;
}

}  // namespace ds
