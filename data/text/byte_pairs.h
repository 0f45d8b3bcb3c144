// Byte-level BPE, as GPT-2 and Whisper have it. A token's symbol has a printable character for each of its bytes.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "data/text/speller.h"

namespace ds::data {

// Such as <|en|>. It stands for no text, and no text is ever spelt with it.
inline bool is_control_symbol(std::string_view symbol) { return symbol.starts_with("<|") && symbol.ends_with("|>"); }

class BytePairs {
 public:
  // `merges` has a line for each, the earliest first: two symbols and a space between. Throws if a byte or the result
  // of a merge is not among the units.
  BytePairs(std::string_view merges, std::span<const Unit> units);
  ~BytePairs();

  // For UTF-8, which is taken exactly as it is.
  std::vector<int> encode(std::string_view text) const;
  // They may be only a part of a character.
  static std::string bytes_of(std::string_view symbol);

 private:
  struct Tables;

  void add_word(std::string_view word, std::vector<int>& ids) const;

  std::unique_ptr<const Tables> tables_;
};

// It puts a space before a text, as Whisper writes one.
std::shared_ptr<const Speller> make_byte_speller(std::string_view merges, std::span<const Unit> units);

}  // namespace ds::data
