#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace ds::lm {

// What a recogniser can write.
class Alphabet {
 public:
  // `label_texts` has what each class adds to a text, with plain spaces; nothing for the special ones.
  explicit Alphabet(std::vector<std::string> label_texts);

  const std::vector<std::string>& label_texts() const { return label_texts_; }
  // Counting the space.
  int size() const { return static_cast<int>(characters_.size()); }
  bool has_space() const { return characters_.contains(" "); }
  // In characters.
  int longest_label() const { return longest_label_; }
  // The first character of a UTF-8 text that no label holds, or nothing.
  std::string_view first_missing(std::string_view text) const;

 private:
  std::vector<std::string> label_texts_;
  std::unordered_set<std::string> characters_;
  int longest_label_ = 0;
};

// Whether a UTF-8 character is of a script that puts no spaces between words, or is its punctuation.
bool needs_no_spaces(std::string_view character);

}  // namespace ds::lm
