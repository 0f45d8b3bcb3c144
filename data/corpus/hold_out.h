// Which rows of a corpus to validate on, so that none of their audio is also learnt from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "common/random.h"

namespace ds::data {

class Corpus;
struct Utterance;

// A choice of what to hold out, as indices. Only the field that suits the data is used.
struct Split {
  std::vector<int64_t> rows;      // of a Corpus: those that are held out
  std::vector<int64_t> speakers;  // of Voices: all of them, in an order in which those that are held out come last
};

struct HoldOut {
  double fraction = 0;
  RandomKey key{0};
  // Nobody asked for it. So it stays small, even if that means parting a recording, and may come to nothing.
  bool is_default = false;
  // Takes the place of the choice that `key` would make, unless it does not fit the data.
  std::optional<Split> settled;
};

// Indices of rows that must stay together.
struct RowGroups {
  std::vector<uint32_t> rows, starts;  // where each group starts among the rows, and then their number

  int64_t size() const { return std::ssize(starts) - 1; }
  std::span<const uint32_t> operator[](int64_t group) const {
    return {rows.begin() + starts[group], rows.begin() + starts[group + 1]};
  }
};
using RowKey = std::function<std::optional<RandomKey>(const Utterance&)>;

// Joins the rows that have a recording or a `speaker` in common. The groups are in the order of a hash of what they
// are made of, so one more or fewer row leaves the others in their order.
RowGroups groups_of_speakers(const Corpus& corpus, const RowKey& speaker, RandomKey key);

// About that fraction of the rows, in order: whole speakers if there are enough, and else whole recordings. Neither
// part is empty. Where that cannot be, it throws, or for a default gives none.
std::vector<int64_t> rows_to_hold_out(const Corpus& corpus, const HoldOut& how);

}  // namespace ds::data
