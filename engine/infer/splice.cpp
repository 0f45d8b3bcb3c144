#include "engine/infer/splice.h"

#include <algorithm>

namespace ds {

// A long run of labels with no space counts as several words, so that none outlasts a buffer.
std::vector<std::span<const Token>> Splice::words_in(std::span<const Token> tokens) const {
  constexpr size_t kLongestWord = 24;
  std::vector<std::span<const Token>> words;
  for (size_t first = 0, end = 1; first < tokens.size(); ++end) {
    if (end < tokens.size() && !starts_word_[tokens[end].id] && end - first < kLongestWord) continue;
    words.push_back(tokens.subspan(first, end - first));
    first = end;
  }
  return words;
}

// A word may have gained or lost its ending or its punctuation.
int64_t Splice::agreement(std::span<const Word> words) const {
  const auto are_alike = [](Word a, Word b) {
    const size_t shared = std::min(a.size(), b.size());
    return std::ranges::equal(a.first(shared), b.first(shared), {}, &Token::id, &Token::id);
  };
  return std::mismatch(taken_.begin(), taken_.end(), words.rbegin(), words.rend(), are_alike).first - taken_.begin();
}

void Splice::drop_taken(std::vector<Token>& tokens) const {
  constexpr int64_t kShiftForEachWord = 5;  // in frames; the more words agree, the further they may have moved
  if (taken_.empty()) return;
  const std::vector<Word> words = words_in(tokens);
  const Word last = taken_.front();
  auto next = std::ranges::find_if(
      words, [&](Word word) { return word[0].first_frame + word.back().end_frame > 2 * last.back().end_frame; });
  std::pair<int64_t, int64_t> best;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const int64_t agreeing = agreement({words.begin(), word + 1});
    const int64_t shift = std::abs(word->front().first_frame - last[0].first_frame);
    if (agreeing == 0 || shift > kShiftForEachWord * agreeing || std::pair(agreeing, -shift) < best) continue;
    best = {agreeing, -shift};
    next = word + 1;
  }
  tokens.erase(tokens.begin(), next == words.end() ? tokens.end() : tokens.begin() + (next->data() - tokens.data()));
}

std::vector<Token> Splice::take_before(int64_t frame, std::vector<Token>& tokens) {
  constexpr size_t kRemembered = 3;
  std::vector<Token> taken;
  for (const std::span<const Token> word : words_in(tokens)) {
    if (word[0].first_frame >= frame) break;
    taken_.emplace_front(word.begin(), word.end());
    if (taken_.size() > kRemembered) taken_.pop_back();
    taken.insert(taken.end(), word.begin(), word.end());
  }
  tokens.erase(tokens.begin(), tokens.begin() + std::ssize(taken));
  return taken;
}

}  // namespace ds
