#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/infer/transcript.h"

namespace ds {

// From a live search's tokens to timed words. Settled words are spelt only once, however long the stream runs.
class LiveTranscript {
 public:
  // The labels must outlive it.
  LiveTranscript(const data::Labels& labels, double frame_seconds) : labels_(labels), frame_seconds_(frame_seconds) {}

  void settle(std::vector<Token> tokens);
  // What is settled, followed by each of the `open` hypotheses. No word ends after `seconds`.
  Transcript followed_by(std::span<const Hypothesis> open, double seconds) const;
  // The same for one hypothesis, without the first few of the settled words.
  Transcript from_word(size_t first, const Hypothesis& open, double seconds) const;
  size_t settled_words() const { return words_.size(); }

 private:
  std::vector<Token> after_stem(std::span<const Token> tokens) const;
  // These two go on from the settled words.
  void append_text(std::string& text, std::span<const Token> tokens) const;
  void append_words(std::vector<TimedWord>& timed, std::vector<data::SpeltWord> words, std::span<const Token> tokens,
                    double seconds) const;

  const data::Labels& labels_;
  double frame_seconds_;
  // The settled words, and then the settled labels of a word that may go on.
  std::string text_;
  std::vector<TimedWord> words_;
  std::vector<Token> stem_;
  bool stem_joins_previous_ = false;
};

}  // namespace ds
