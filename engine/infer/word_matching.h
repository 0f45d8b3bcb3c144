// Which words of a rough text are those that a recogniser heard.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/infer/rough_text.h"

namespace ds {

struct WordRange {
  int64_t first = 0, end = 0;

  int64_t size() const { return end - first; }
  template <class Word>
  std::span<const Word> of(const std::vector<Word>& words) const {
    return std::span(words).subspan(first, size());
  }
};

// A word that both have, or all that lies between two such. One of its ranges may then be empty.
struct WordMatch {
  WordRange written, heard;
  bool agrees = false;  // they are the same, or so alike that the recogniser more likely erred than the text
  int64_t letters = 0, wrong_letters = 0;  // of the written words, if it agrees
};

struct MatchRules {
  std::string language = "en";  // in which numbers are read
  double max_misheard = 0.4;    // the share of letters that may differ in words that agree
};

// They cover both texts, in order. Either text may lack any amount of the other. Time and memory are about linear.
std::vector<WordMatch> match_words(std::span<const RoughWord> written, std::span<const RoughWord> heard,
                                   const MatchRules& rules);

}  // namespace ds
