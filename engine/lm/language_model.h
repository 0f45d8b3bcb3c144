#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "engine/lm/alphabet.h"
#include "engine/lm/ngram_model.h"
#include "engine/lm/trie.h"

namespace ds::lm {

// A model of characters has this word for the space.
constexpr std::string_view kSpaceWord = "<space>";

// An n-gram model whose words a recogniser spells out. Threads may share it.
class LanguageModel {
 public:
  // Gives a word as the recogniser's transcripts would have it, or nothing if it is not text.
  using Normalize = std::function<std::string(std::string_view)>;

  // Warns of the words that the alphabet cannot spell, and throws if it can spell none.
  LanguageModel(std::string name, NgramModel ngrams, const Alphabet& alphabet, const Normalize& normalize,
                const Warn& warn);

  const std::string& name() const { return name_; }
  const NgramModel& ngrams() const { return ngrams_; }
  // Whether its words are single characters.
  bool of_characters() const { return of_characters_; }
  // kNoWord unless it is of characters and has one for the space.
  NgramModel::Word space() const { return space_; }

  const Trie& spellings() const { return spellings_; }
  // The word that is spelt on the way to a node, or else <unk>.
  NgramModel::Word word_at(Trie::Node node) const {
    const int32_t index = spellings_.text_at(node);
    return index < 0 ? ngrams_.unknown() : words_[index];
  }
  // The highest unigram log-probability of the words that begin so.
  float best_below(Trie::Node node) const { return best_below_[node]; }
  // <unk> stands for all unknown words. One of them has this much less for each character, and for its end.
  double letter_log_prob() const { return letter_log_prob_; }

 private:
  void choose_unit(const std::vector<std::string>& texts, const Alphabet& alphabet);
  void index_spellings(const std::vector<std::string>& texts, const Alphabet& alphabet, const Warn& warn);
  void find_best_below();

  std::string name_;
  NgramModel ngrams_;
  bool of_characters_ = false;
  NgramModel::Word space_ = NgramModel::kNoWord;
  Trie spellings_;
  std::vector<NgramModel::Word> words_;  // of the trie's texts
  std::vector<float> best_below_;
  double letter_log_prob_;
};

}  // namespace ds::lm
