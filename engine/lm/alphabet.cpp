#include "engine/lm/alphabet.h"

#include <algorithm>
#include <utility>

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

bool is_of_unspaced_script(std::string_view character) {
  // UTF-8 sorts as code points do.
  static constexpr std::pair<std::string_view, std::string_view> kRanges[] = {
      {"\u0E00", "\u109F"},          // Thai, Lao, Tibetan, Myanmar
      {"\u1780", "\u17FF"},          // Khmer
      {"\u2E80", "\u9FFF"},          // kana and ideographs
      {"\uF900", "\uFAFF"},          // compatibility ideographs
      {"\U00020000", "\U0003FFFF"},  // rare ideographs
  };
  return std::any_of(std::begin(kRanges), std::end(kRanges),
                     [&](const auto& range) { return range.first <= character && character <= range.second; });
}

}  // namespace ds::lm
