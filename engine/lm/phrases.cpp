#include "engine/lm/phrases.h"

#include <algorithm>
#include <set>

#include "common/strings.h"

namespace ds::lm {
namespace {

std::string with_word_bounds(const std::string& phrase, const Alphabet& alphabet) {
  std::string_view rest = phrase;
  const std::string_view first = take_character(rest);
  std::string_view last = first;
  while (!rest.empty()) last = take_character(rest);
  const auto bound = [&](std::string_view edge) { return alphabet.has_space() && !needs_no_spaces(edge) ? " " : ""; };
  return bound(first) + phrase + bound(last);
}

Trie trie_of(const std::set<std::string>& texts) { return Trie(std::vector(texts.begin(), texts.end())); }

}  // namespace

Phrases::Phrases(const std::vector<std::string>& phrases, const Alphabet& alphabet) {
  std::set<std::string> patterns, words;
  for (const std::string& phrase : phrases) {
    patterns.insert(with_word_bounds(phrase, alphabet));
    for (const std::string_view word : split(phrase, ' ')) words.emplace(word);
  }
  patterns_ = trie_of(patterns);
  words_ = trie_of(words);

  marks_.resize(patterns_.size());
  std::vector<int32_t> lengths(patterns_.size());
  for (Trie::Node parent = 0; parent < patterns_.size(); ++parent) {
    for (Trie::Node node = patterns_.first_child(parent); node < patterns_.first_child(parent + 1); ++node) {
      const char byte = patterns_.byte_before(node);
      lengths[node] = lengths[parent] + (byte != ' ' && starts_character(byte) ? 1 : 0);
      Marks& marks = marks_[node];
      if (parent != Trie::kRoot) marks.fallback = after(marks_[parent].fallback, byte);
      const bool goes_on = patterns_.first_child(node) < patterns_.first_child(node + 1);
      marks.completed = (patterns_.text_at(node) < 0 ? 0 : lengths[node]) + completed(marks.fallback);
      marks.begun = goes_on ? lengths[node] : begun(marks.fallback);
      // Only a character's first byte begins anything, and only its last completes anything.
      largest_gain_ = std::max(largest_gain_, marks.completed + marks.begun - begun(parent) + 1);
    }
  }
}

Trie::Node Phrases::after(Trie::Node node, char byte) const {
  for (;; node = marks_[node].fallback) {
    if (const Trie::Node next = patterns_.after(node, byte); next != Trie::kNowhere) return next;
    if (node == Trie::kRoot) return node;
  }
}

}  // namespace ds::lm
