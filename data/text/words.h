// Which labels make up which word.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/labels.h"

namespace ds::data {

// What lies between spaces. In a script that is written without them, such as Chinese, it is one label.
struct SpeltWord {
  std::string text;
  int64_t first = 0, end = 0;   // its labels, as places in a sequence of ids; there may be none
  bool joins_previous = false;  // no space comes before it
};

// The words of the text that `ids` spell.
std::vector<SpeltWord> words_of(const Labels& labels, std::span<const int> ids);

struct SpeltText {
  std::vector<int> ids;
  std::vector<SpeltWord> words;
};
// For a text as people write it. A letter that is no label is tried in its other case, and what still is none is not
// spelt. The words stay as they were written. Dashes and dots part them as spaces do, but not hyphens, nor the dots of
// an abbreviation or a number.
SpeltText spell_loosely(const Labels& labels, std::string_view text);

// The label that is only a space, or -1.
int space_label(const Labels& labels);

// Whether the script leaves no space between these two texts.
bool join_without_space(std::string_view left, std::string_view right);

}  // namespace ds::data
