#include "engine/decode/guide.h"

#include <algorithm>

namespace ds {
namespace {

constexpr uint32_t kRecentLookupBits = 10;

}  // namespace

Guide::Guide(const DecodeOptions& options)
    : guidance_(options.guidance), alpha_(options.alpha), beta_(options.beta), boost_weight_(options.boost_weight) {
  if (!guidance_) return;
  if (alpha_ != 0 || beta_ != 0) model_ = guidance_->language_model.get();
  if (boost_weight_ != 0 && guidance_->phrases) phrases_ = &*guidance_->phrases;
  const int letters = guidance_->alphabet.longest_label();
  if (model_ != nullptr) {
    recent_.resize(size_t{1} << kRecentLookupBits);
    largest_gain_ += std::max(beta_, 0.0) * (model_->of_characters() ? letters + 1 : (letters + 1) / 2);
  }
  if (phrases_ != nullptr) largest_gain_ += boost_weight_ * phrases_->largest_gain() * letters;
}

auto Guide::start() const -> State {
  State state;
  if (model_ != nullptr) state.context = model_->ngrams().start();
  match_phrases(state, " ");
  return state;
}

auto Guide::after(State state, int32_t label) -> State {
  if (!has_effect()) return state;
  for (std::string_view text = guidance_->alphabet.label_texts()[label]; !text.empty();) {
    if (const std::string_view character = lm::take_character(text); character == " ") {
      end_word(state);
    } else {
      add_letter(state, character);
    }
  }
  state.score = state.settled + credit_for_phrase(state) + alpha_ * outlook_for_word(state);
  return state;
}

double Guide::at_end(State state) {
  end_word(state);
  return state.settled + (model_ != nullptr ? alpha_ * model_->ngrams().end(state.context) : 0);
}

void Guide::add_letter(State& state, std::string_view character) {
  const bool starts_word = state.letters++ == 0;
  match_phrases(state, character);
  if (model_ == nullptr) return;
  if (model_->of_characters()) {
    // A space counts only between words, as in the text that is given out.
    if (starts_word && state.after_word && model_->space() != lm::NgramModel::kNoWord) {
      add_token(state, model_->space());
      state.settled += beta_;
    }
    add_token(state, model_->word_at(model_->spellings().after(lm::Trie::kRoot, character)));
    state.settled += beta_;
    return;
  }
  if (starts_word) state.settled += beta_;
  state.spelling = model_->spellings().after(state.spelling, character);
  state.boosted_spelling =
      phrases_ != nullptr ? phrases_->words().after(state.boosted_spelling, character) : lm::Trie::kNowhere;
}

void Guide::end_word(State& state) {
  if (state.letters == 0) return;
  match_phrases(state, " ");
  if (model_ != nullptr && !model_->of_characters()) {
    const lm::NgramModel::Word word = model_->word_at(state.spelling);
    add_token(state, word);
    const bool boosted = phrases_ != nullptr && phrases_->words().text_at(state.boosted_spelling) >= 0;
    if (word == model_->ngrams().unknown() && !boosted)
      state.settled += alpha_ * model_->letter_log_prob() * (state.letters + 1);
  }
  state.spelling = state.boosted_spelling = lm::Trie::kRoot;
  state.letters = 0;
  state.after_word = true;
}

void Guide::add_token(State& state, lm::NgramModel::Word word) {
  constexpr uint32_t kGoldenRatio = 0x9E3779B1;
  Lookup& lookup = recent_[(state.context * kGoldenRatio + word) * kGoldenRatio >> (32 - kRecentLookupBits)];
  if (lookup.context != state.context || lookup.word != word)
    lookup = {state.context, word, model_->ngrams().step(state.context, word)};
  state.settled += alpha_ * lookup.step.log_prob;
  state.context = lookup.step.next;
}

void Guide::match_phrases(State& state, std::string_view character) const {
  if (phrases_ == nullptr) return;
  for (const char byte : character) state.phrase = phrases_->after(state.phrase, byte);
  state.settled += boost_weight_ * phrases_->completed(state.phrase);
}

// Paid in advance, so that the start of a phrase survives in the beam.
double Guide::credit_for_phrase(const State& state) const {
  return phrases_ != nullptr ? boost_weight_ * phrases_->begun(state.phrase) : 0;
}

// Charged in advance, so that hypotheses inside a word and after one compare fairly.
double Guide::outlook_for_word(const State& state) const {
  if (model_ == nullptr || model_->of_characters() || state.letters == 0) return 0;
  double unknown = model_->ngrams().unigram(model_->ngrams().unknown());
  if (state.boosted_spelling == lm::Trie::kNowhere) unknown += model_->letter_log_prob() * (state.letters + 1);
  return state.spelling == lm::Trie::kNowhere ? unknown : std::max<double>(unknown, model_->best_below(state.spelling));
}

}  // namespace ds
