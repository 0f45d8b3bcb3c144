// What a language model and boosted phrases add to a hypothesis's score. It depends only on the text that the labels
// spell, so it serves characters and subwords, and every search.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/decode/options/decode_options.h"
#include "engine/lm/language_model.h"
#include "engine/lm/phrases.h"

namespace ds {

struct GuidedForm {
  bool ignores_marks = false, ignores_case = false;

  bool operator==(const GuidedForm&) const = default;
};

// Threads may share it.
struct Guidance {
  lm::Alphabet alphabet;
  std::shared_ptr<const lm::LanguageModel> language_model;  // may be null
  std::optional<lm::Phrases> phrases;
  GuidedForm form;  // of all three
};

// The options' guidance under their weights, for one search. A whole text scores
//   alpha * ln P(text, </s>) + beta * words + boost_weight * characters of the boosted phrases in it.
class Guide {
 public:
  struct State {
    double score = 0;    // `settled`, and an estimate for the unfinished word and phrase
    double settled = 0;  // what no later label can take back
    lm::NgramModel::Context context = lm::NgramModel::kNoHistory;
    // The unfinished word, among the language model's words and among those of the phrases.
    lm::Trie::Node spelling = lm::Trie::kRoot, boosted_spelling = lm::Trie::kRoot;
    int32_t letters = 0;
    lm::Trie::Node phrase = lm::Trie::kRoot;
    bool after_word = false;
  };

  explicit Guide(const DecodeOptions& options);

  bool has_effect() const { return model_ != nullptr || phrases_ != nullptr; }
  State start() const;
  State after(State state, int32_t label);
  // The score of the text if it ends here.
  double at_end(State state);
  // No label leads from the state to a higher score.
  double ceiling(const State& state) const { return state.settled + credit_for_phrase(state) + largest_gain_; }

 private:
  struct Lookup {
    lm::NgramModel::Context context = lm::NgramModel::kNoContext;
    lm::NgramModel::Word word = lm::NgramModel::kNoWord;
    lm::NgramModel::Step step{};
  };

  void add_letter(State& state, std::string_view character);
  void end_word(State& state);
  void add_token(State& state, lm::NgramModel::Word word);
  void match_phrases(State& state, std::string_view character) const;
  double credit_for_phrase(const State& state) const;
  double outlook_for_word(const State& state) const;

  std::shared_ptr<const Guidance> guidance_;
  // Null where the weights are 0.
  const lm::LanguageModel* model_ = nullptr;
  const lm::Phrases* phrases_ = nullptr;
  double alpha_, beta_, boost_weight_, largest_gain_ = 0;
  // A search asks the same few questions frame after frame, and a large model answers from main memory.
  std::vector<Lookup> recent_;
};

}  // namespace ds
