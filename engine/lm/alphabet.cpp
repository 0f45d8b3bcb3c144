#include "engine/lm/alphabet.h"

#include <algorithm>
#include <utility>

#include "common/scripts.h"
#include "engine/lm/trie.h"

namespace ds::lm {

Alphabet::Alphabet(std::vector<std::string> label_texts) : label_texts_(std::move(label_texts)) {
  for (std::string_view text : label_texts_) {
    int length = 0;
    for (; !text.empty(); ++length) characters_.emplace(take_character(text));
    longest_label_ = std::max(longest_label_, length);
  }
}

std::string_view Alphabet::first_missing(std::string_view text) const {
  while (!text.empty()) {
    const std::string_view character = take_character(text);
    if (!characters_.contains(std::string(character))) return character;
  }
  return {};
}

bool needs_no_spaces(std::string_view character) {
  const bool is_cjk_punctuation = "\u3000" <= character && character <= "\u303F";
  return is_cjk_punctuation || is_of_unspaced_script(character);
}

}  // namespace ds::lm
