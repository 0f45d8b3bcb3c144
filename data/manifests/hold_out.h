// Which rows of a corpus to validate on, so that none of their audio is also learnt from.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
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
using RowGroups = std::vector<std::vector<int64_t>>;
using RowKey = std::function<std::optional<RandomKey>(const Utterance&)>;

// Joins the rows that have a recording or a `speaker` in common. The groups are in the order of a hash of what they
// are made of, so one more or fewer row leaves the others in their order.
RowGroups groups_of_speakers(const Corpus& corpus, const RowKey& speaker, RandomKey key);

// Marks about that fraction of the rows: whole speakers if there are enough, and else whole recordings. Neither part
// is empty. Where that cannot be, it throws, or for a default marks none.
std::vector<bool> rows_to_hold_out(const Corpus& corpus, const HoldOut& how);

}  // namespace ds::data
