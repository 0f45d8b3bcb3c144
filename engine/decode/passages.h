// Which passages of a text are said in a recording, and in which frames.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/decode/align.h"
#include "engine/decode/sparse_frames.h"

namespace ds {

// Whole words that are said one after another. A long reading is many passages, each starting where the last one ends.
struct Passage {
  int32_t first_label = 0, end_label = 0;
  int32_t first_frame = 0, end_frame = 0;
};

// `labels` holds no blank. `word_starts` are places in it, rising from 0. The passages are in the order of both the
// text and the frames. There are none if too little of the text is said to tell it from another text.
std::vector<Passage> find_passages(const SparseFrames& frames, std::span<const int32_t> labels,
                                   std::span<const int32_t> word_starts);

// A token for each of the labels. Those outside the passages have no frames.
std::vector<Token> align_passages(const SparseFrames& frames, std::span<const int32_t> labels,
                                  std::span<const Passage> passages);

}  // namespace ds
