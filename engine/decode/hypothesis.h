// What a search finds.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace ds {

constexpr double kImpossible = -std::numeric_limits<double>::infinity();

// A network's classes. A model with only CTC may lack a start and an end.
struct SearchSymbols {
  int32_t count = 0, blank = 0, start = -1, end = -1;

  // No frame stands for these.
  bool is_special(int32_t id) const { return id == blank || id == start || id == end; }
};

struct Token {
  int32_t id = 0;
  // The output frames in which it is heard. There are none for a special symbol, or if they are not known.
  int64_t first_frame = 0, end_frame = 0;
  // With frames, its highest in them. Otherwise the decoder's, given the tokens before it, or 0 if there is none.
  float log_prob = 0;
  bool is_instant = false;  // it has a time, though it lasts for no frame

  bool has_frames() const { return first_frame < end_frame || is_instant; }
};

std::vector<int32_t> ids_of(std::span<const Token> tokens);
// With no frames.
std::vector<Token> tokens_of(std::span<const int32_t> ids);
// Moves those that have frames so many frames on.
void delay(std::span<Token> tokens, int64_t frames);

struct Hypothesis {
  std::vector<Token> tokens;  // all that follows the start symbol, end symbols included
  double score = 0;
  bool capped = false;  // the search ended it at the length limit

  std::vector<int32_t> symbols() const { return ids_of(tokens); }
};

struct SpokenLanguage {
  std::string code;      // empty if the model does not tell
  double certainty = 1;  // its probability among the languages, if it was detected
};

// The number of words that some symbols spell.
using CountWords = std::function<int32_t(std::span<const int32_t>)>;

}  // namespace ds
