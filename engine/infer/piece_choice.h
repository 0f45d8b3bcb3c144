// Which runs of words become the pieces of a training set.
#pragma once

#include <span>
#include <vector>

#include "data/cutting/word_gaps.h"
#include "engine/infer/word_matching.h"

namespace ds {

// Between two matches.
struct Seam {
  data::WordGap gap;
  bool ends_sentence = false;
  bool must_cut = false;  // no piece may span it
  bool may_end = true, may_start = true;
};

// In seconds.
struct PieceLengths {
  double shortest = 0.5, longest = 0;
};

// As ranges of the matches, in order. They hold as many words as they can, and only matches that agree; but not a lone
// word beside a difference. Among equal choices, cuts fall at sentence ends and long pauses. There is a seam before
// each match and one after the last.
std::vector<WordRange> choose_pieces(std::span<const WordMatch> matches, std::span<const Seam> seams,
                                     const PieceLengths& lengths);

}  // namespace ds
