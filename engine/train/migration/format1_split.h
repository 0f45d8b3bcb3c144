// What --val-fraction held out of a run of format 1: a shuffle of the rows or speakers, with no regard to what their
// files hold.
#pragma once

#include <cstdint>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds {

// For Split::rows.
std::vector<int64_t> rows_held_out_in_format_1(const data::Corpus& corpus, double fraction, RandomKey key);
// For Split::speakers.
std::vector<int64_t> speaker_order_of_format_1(int64_t speakers, RandomKey key);

}  // namespace ds
