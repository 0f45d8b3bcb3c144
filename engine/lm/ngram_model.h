#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ds::lm {

// A back-off n-gram model as an automaton: 8 bytes for each n-gram of the highest order, and 20 for each other.
// Logarithms are natural. Threads may share it.
class NgramModel {
 public:
  using Word = int32_t;
  // The longest end of a history that the model knows.
  using Context = uint32_t;
  static constexpr Word kNoWord = -1;
  static constexpr Context kNoHistory = 0, kNoContext = UINT32_MAX;
  static constexpr int kMaxOrder = 32;
  static constexpr int64_t kMaxNgrams = UINT32_MAX - 2;

  struct Ngram {
    Context context;  // of all its words but the last
    Word word;
    float log_prob, backoff;
  };
  struct Step {
    float log_prob;
    Context next;
  };

  // A model is built by orders, from 1 up. `unigrams` go with `words`, one by one. If <unk> is not among them, or is
  // all but impossible, it gets the probability of the rarest word.
  NgramModel(int order, std::vector<std::string> words, std::vector<Ngram> unigrams);
  // Returns how many were left out as repeats.
  int64_t add_order(std::vector<Ngram> ngrams);
  // kNoContext unless these words, fewer than the order, are an n-gram that has been added.
  Context context_of(std::span<const Word> history) const;

  int order() const { return order_; }
  int64_t ngrams() const { return std::ssize(entries_) - 1; }
  const std::vector<std::string>& words() const { return words_; }
  Word unknown() const { return unknown_; }
  // Whether it is <s>, </s> or <unk>.
  bool is_marker(Word word) const { return word == start_ || word == end_ || word == unknown_; }

  Context start() const { return start_ == kNoWord ? kNoHistory : step(kNoHistory, start_).next; }
  Step step(Context context, Word word) const;
  // Of </s>; 0 if the model has none.
  float end(Context context) const { return end_ == kNoWord ? 0 : step(context, end_).log_prob; }
  float unigram(Word word) const { return entries_[word + 1].log_prob; }

 private:
  struct Entry {
    Word word;
    float log_prob;
  };
  struct Links {
    uint32_t first_child = 0;
    Context shorter = kNoHistory;  // its longest proper suffix in the model
    float backoff = 0;
  };

  uint32_t child(Context context, Word word) const;
  Context shorter_after(Context context, Word word) const;

  int order_, orders_added_ = 0;
  std::vector<std::string> words_;
  Word start_ = kNoWord, end_ = kNoWord, unknown_ = kNoWord;
  // The empty history, then the n-grams by order, context and word. So a context's children end where the next's begin.
  std::vector<Entry> entries_;
  // For the entries below the highest order, and one more that closes the last one's children.
  std::vector<Links> links_;
  Context childless_ = kNoHistory;  // the first entry whose children have not been added
};

}  // namespace ds::lm
