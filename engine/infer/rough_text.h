// A text that is more or less what a recording says, such as a book or subtitles.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ds {

// What lies between spaces, with any signs that stand alone beside it. In a script without spaces it is one character.
struct RoughWord {
  std::string text;     // as written
  int32_t speaker = 0;  // a place among the text's speakers
  bool joins_previous = false;
  bool ends_sentence = false;
};

struct RoughText {
  std::vector<RoughWord> words;
  std::vector<std::string> speakers;

  // Appends a part. A blank line ends a sentence. Throws for bytes that are not UTF-8.
  void add(std::string_view text, const std::string& speaker = "");
};

std::string joined_text(std::span<const RoughWord> words);

// Only its letters and digits, in one case: what a written word and a recognised one must share to be the same.
std::string bare_spelling(std::string_view text);

}  // namespace ds
