#pragma once

#include <vector>

#include "engine/decode/ctc_output.h"
#include "engine/decode/hypothesis.h"

namespace ds {

// Greedy CTC decoding of one utterance or stream: each frame's best class, with runs merged and blanks dropped.
class BestPath {
 public:
  explicit BestPath(const SearchSymbols& symbols) : symbols_(symbols), last_class_(symbols.blank) {}

  void feed(const BestClasses& frames);
  const Hypothesis& hypothesis() const { return path_; }
  // Returns all tokens but the last, whose run may go on. The hypothesis then leaves them out.
  std::vector<Token> settle();

 private:
  SearchSymbols symbols_;
  int32_t last_class_;
  int64_t frames_ = 0;
  Hypothesis path_;
};

}  // namespace ds
