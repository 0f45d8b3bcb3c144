// Joins the texts of overlapping buffers.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "engine/decode/hypothesis.h"

namespace ds {

// All tokens have frames, counted from the stream's start.
class Splice {
 public:
  // For each label.
  explicit Splice(std::vector<bool> starts_word) : starts_word_(std::move(starts_word)) {}

  bool has_taken_any() const { return !taken_.empty(); }
  // Drops the words of a buffer's text that were taken from earlier ones. Two buffers put a word on different frames,
  // so this looks for the last words taken, and goes by time only if those have changed.
  void drop_taken(std::vector<Token>& tokens) const;
  // Moves out the words that start before a frame.
  std::vector<Token> take_before(int64_t frame, std::vector<Token>& tokens);

 private:
  using Word = std::span<const Token>;

  std::vector<Word> words_in(std::span<const Token> tokens) const;
  // How many of the last words are the last ones taken.
  int64_t agreement(std::span<const Word> words) const;

  std::vector<bool> starts_word_;
  std::deque<std::vector<Token>> taken_;  // the last few words, the latest first
};

}  // namespace ds
