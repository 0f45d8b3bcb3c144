#pragma once

#include <string>
#include <vector>

#include "engine/lm/alphabet.h"
#include "engine/lm/trie.h"

namespace ds::lm {

// Finds phrases in a text that comes a byte at a time (Aho and Corasick's automaton), and counts their characters other
// than spaces. Where a script has spaces, a phrase matches only whole words. Threads may share it.
class Phrases {
 public:
  // They are normalised, and none is empty.
  Phrases(const std::vector<std::string>& phrases, const Alphabet& alphabet);

  // A text is fed with one space before it, one after it and one between its words.
  Trie::Node after(Trie::Node node, char byte) const;
  // The characters of all the phrases that end on reaching a node.
  int32_t completed(Trie::Node node) const { return marks_[node].completed; }
  // Those of the longest unfinished phrase there.
  int32_t begun(Trie::Node node) const { return marks_[node].begun; }
  // The most that one character can add to the two together.
  int32_t largest_gain() const { return largest_gain_; }

  const Trie& words() const { return words_; }

 private:
  struct Marks {
    Trie::Node fallback = Trie::kRoot;  // the longest proper suffix in the trie
    int32_t completed = 0, begun = 0;
  };

  Trie patterns_, words_;
  std::vector<Marks> marks_;
  int32_t largest_gain_ = 0;
};

}  // namespace ds::lm
