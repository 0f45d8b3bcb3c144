// Where in a recording a known text is said. The text may leave speech out, and hold words that nobody said.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/decode/search.h"

namespace ds {

struct FrameRange {
  int64_t first = 0, end = 0;
};

struct PlacedText {
  std::vector<Token> tokens;          // one for each label; those that are not said have no frames
  std::vector<FrameRange> unwritten;  // speech that the text leaves out
};

// For one recording, which it hears a few pieces at a time.
class TextAligner {
 public:
  virtual ~TextAligner() = default;

  // Takes the pieces that follow, and returns the number of each one's first frame. Throws if a frame is NaN.
  virtual std::vector<int64_t> hear(SearchInput& pieces) = 0;
  // `labels` holds no special symbol, and `word_starts` are places in it, rising from 0. Gives nothing if too little of
  // the text is said to tell it from another text.
  virtual std::optional<PlacedText> place(std::span<const int32_t> labels,
                                          std::span<const int32_t> word_starts) const = 0;
};

// For a network with a CTC output. `space` is -1 if no label is one.
std::unique_ptr<TextAligner> ctc_text_aligner(const SearchSymbols& symbols, int32_t space);

}  // namespace ds
