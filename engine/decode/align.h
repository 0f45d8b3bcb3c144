// Where in a CTC output the labels of a known text lie: the likeliest path that spells them, by Viterbi's algorithm.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "engine/decode/hypothesis.h"

namespace ds {

// Lets a token last to or from a frame, in which it has this log-probability. That is rounded as the aligner stores it,
// so a path's tokens are the same however the path was found.
void add_frame(Token& token, int64_t frame, float log_prob);

// The path is the best there is while the text and the frames fit these. Past them, memory stays as it is.
struct AlignLimits {
  int64_t states = 2048;  // kept around the best one; a label has two
  int64_t frames = 8192;  // when so many are undecided, the older half is settled
};

// Takes the frames a few at a time.
class CtcAligner {
 public:
  // `labels` holds no blank.
  CtcAligner(std::span<const int32_t> labels, int32_t classes, int32_t blank, AlignLimits limits = {});

  // [frames, classes]
  void feed(std::span<const float> log_probs);
  // A token for each label, or nothing if no path that was kept reaches the end of the text. Call it once.
  std::optional<std::vector<Token>> finish();

 private:
  struct Cell {
    uint16_t step : 2;   // states that the best path into it has moved on by
    uint16_t cost : 14;  // its class's negative log-probability, in fixed point
  };
  struct Row {
    int64_t first_state = 0;
    std::vector<Cell> cells;

    Cell at(int64_t state) const { return cells[state - first_state]; }
  };

  void advance(std::span<const float> frame);
  int64_t best_state() const;
  // Where the path that is now in `state` was in the last of the oldest `frames` rows.
  int64_t ancestor(int64_t state, int64_t frames) const;
  void settle_older_half();
  // Writes down and forgets the oldest `frames` rows, given the path's state in the last of them.
  void settle(int64_t frames, int64_t state);

  int32_t classes_;
  AlignLimits limits_;
  std::vector<int32_t> class_of_;  // by state: blank, label 0, blank, label 1... blank
  int64_t first_state_ = 0;
  std::vector<double> scores_ = {0};  // of the states from first_state_ on
  std::deque<Row> rows_;
  int64_t settled_frames_ = 0;
  std::vector<Token> tokens_;
};

// Gives the labels among `tokens` their frames in a whole output, [frames, classes]. If they do not fit, it changes
// nothing and returns false.
bool align_tokens(std::span<const float> log_probs, const SearchSymbols& symbols, std::span<Token> tokens);

}  // namespace ds
