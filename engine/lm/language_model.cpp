#include "engine/lm/language_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "common/strings.h"

namespace ds::lm {
namespace {

// Ours and ESPnet's, SentencePiece's, and wav2letter's.
bool may_stand_for_space(std::string_view word) { return word == kSpaceWord || word == "\u2581" || word == "|"; }

bool is_one_character(std::string_view text) { return std::count_if(text.begin(), text.end(), starts_character) == 1; }

}  // namespace

LanguageModel::LanguageModel(std::string name, NgramModel ngrams, const Alphabet& alphabet, const Normalize& normalize,
                             const Warn& warn)
    : name_(std::move(name)), ngrams_(std::move(ngrams)), letter_log_prob_(-std::log(std::max(alphabet.size(), 2))) {
  std::vector<std::string> texts(ngrams_.words().size());
  for (NgramModel::Word word = 0; word < std::ssize(texts); ++word) {
    const std::string& written = ngrams_.words()[word];
    if (may_stand_for_space(written) && (space_ == NgramModel::kNoWord || written == kSpaceWord)) space_ = word;
    if (!ngrams_.is_marker(word) && written != kSpaceWord) texts[word] = normalize(written);
  }
  choose_unit(texts, alphabet);
  if (!of_characters_) space_ = NgramModel::kNoWord;
  index_spellings(texts, alphabet, warn);
  find_best_below();
}

void LanguageModel::choose_unit(const std::vector<std::string>& texts, const Alphabet& alphabet) {
  int64_t single = 0, unspaced = 0, longer = 0;
  for (size_t word = 0; word < texts.size(); ++word) {
    if (texts[word].empty()) continue;
    if (is_one_character(texts[word]) || is_one_character(ngrams_.words()[word])) {
      ++single;
      unspaced += needs_no_spaces(texts[word]) ? 1 : 0;
    } else {
      ++longer;
    }
  }
  if (!alphabet.has_space() && longer > single) {
    fail(
        "{} is a model of words, but the recogniser has no space to end a word with. Build a model of characters with "
        "`dsengine-data lm --unit characters`",
        name_);
  }
  // Models of Chinese characters often hold a few Latin words.
  of_characters_ = longer == 0 || !alphabet.has_space() || unspaced >= 9 * longer;
}

void LanguageModel::index_spellings(const std::vector<std::string>& texts, const Alphabet& alphabet, const Warn& warn) {
  std::vector<std::string> spelt;
  std::unordered_map<std::string_view, size_t> places;
  int64_t all = 0, unspelt = 0;
  NgramModel::Word example = NgramModel::kNoWord;
  const auto likelier = [this](NgramModel::Word a, NgramModel::Word b) {
    return b == NgramModel::kNoWord || ngrams_.unigram(a) > ngrams_.unigram(b);
  };
  for (NgramModel::Word word = 0; word < std::ssize(texts); ++word) {
    if (ngrams_.is_marker(word) || word == space_) continue;
    ++all;
    const std::string& text = texts[word];
    if (text.empty() || text.find(' ') != std::string::npos || !alphabet.first_missing(text).empty() ||
        (of_characters_ && !is_one_character(text))) {
      ++unspelt;
      if (likelier(word, example)) example = word;
    } else if (const auto [place, is_new] = places.emplace(text, spelt.size()); is_new) {
      spelt.push_back(text);
      words_.push_back(word);
    } else if (likelier(word, words_[place->second])) {
      words_[place->second] = word;
    }
  }
  if (all == 0) fail("{} has no words but <s>, </s> and <unk>", name_);
  if (unspelt > 0) {
    const std::string& word = ngrams_.words()[example];
    const bool other_case =
        !texts[example].empty() && !alphabet.first_missing(word).empty() &&
        (alphabet.first_missing(ascii_upper(word)).empty() || alphabet.first_missing(ascii_lower(word)).empty());
    const std::string finding =
        fmt::format("the recogniser's labels cannot spell {} of the {} of {} ({:.1f}%), such as \"{:.40}\"{}", unspelt,
                    counted(all, "word"), name_, 100.0 * static_cast<double>(unspelt) / static_cast<double>(all), word,
                    other_case ? ", which is in the other case" : "");
    if (unspelt == all) fail("{}. Build the language model from text that is written as the transcripts are", finding);
    warn(finding);
  }
  if (const int64_t merged = all - unspelt - std::ssize(spelt); merged > 0) {
    warn(fmt::format("{}: the recogniser's text rules make {} the same as a likelier one, which is used instead", name_,
                     counted(merged, "word")));
  }
  spellings_ = Trie(spelt);
}

void LanguageModel::find_best_below() {
  best_below_.resize(spellings_.size());
  for (Trie::Node node = spellings_.size() - 1; node >= 0; --node) {
    float best = spellings_.text_at(node) < 0 ? std::numeric_limits<float>::lowest() : ngrams_.unigram(word_at(node));
    for (Trie::Node child = spellings_.first_child(node); child < spellings_.first_child(node + 1); ++child)
      best = std::max(best, best_below_[child]);
    best_below_[node] = best;
  }
}

}  // namespace ds::lm
