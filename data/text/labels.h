#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace ds::data {

// A model's output alphabet: single characters and one blank. A label's id is its position.
class Labels {
 public:
  // As model files store them. The blank's symbol is only for show, so another label may be the same character.
  // Throws for a repeated label or one that is not a single character.
  Labels(std::vector<std::string> symbols, int blank);

  // A JSON array of strings, or one label per line. The blank is "_". Errors name the file and the entry.
  static Labels read(const std::filesystem::path& path);
  // The blank, then the characters of the normalised `texts` in code point order.
  static Labels from_texts(std::span<const std::string_view> texts);

  int size() const { return static_cast<int>(symbols_.size()); }
  int blank() const { return blank_; }
  // -1 if the scheme has none.
  int start() const { return start_; }
  int end() const { return end_; }
  const std::vector<std::string>& symbols() const { return symbols_; }

  // The ids of a normalised text, or nothing if it has a character that is not a label.
  std::optional<std::vector<int>> encode(std::string_view text) const;
  // The characters of a normalised text that are not labels, repeats included.
  std::u32string unknown_characters(std::string_view text) const;
  // Joins the symbols, leaving out blanks. Pass the result through normalize_text() before scoring it.
  std::string decode(std::span<const int> ids) const;

 private:
  std::vector<std::string> symbols_;
  int blank_, start_ = -1, end_ = -1;
  std::unordered_map<char32_t, int> ids_;
};

}  // namespace ds::data
