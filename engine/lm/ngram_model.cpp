#include "engine/lm/ngram_model.h"

#include <algorithm>
#include <tuple>

#include "common/strings.h"

namespace ds::lm {
namespace {

// Tools write -99 as the common logarithm of zero.
constexpr float kAsGoodAsNever = -200;

NgramModel::Word find_marker(const std::vector<std::string>& words, std::string_view marker) {
  auto found = std::find(words.begin(), words.end(), marker);
  if (found == words.end()) found = std::find(words.begin(), words.end(), ascii_upper(marker));
  return found == words.end() ? NgramModel::kNoWord : static_cast<NgramModel::Word>(found - words.begin());
}

}  // namespace

NgramModel::NgramModel(int order, std::vector<std::string> words, std::vector<Ngram> unigrams)
    : order_(order),
      words_(std::move(words)),
      start_(find_marker(words_, "<s>")),
      end_(find_marker(words_, "</s>")),
      unknown_(find_marker(words_, "<unk>")),
      entries_{{kNoWord, 0}},
      links_(2) {
  float rarest = 0;
  for (const Ngram& unigram : unigrams) {
    if (unigram.word != start_ && unigram.log_prob > kAsGoodAsNever) rarest = std::min(rarest, unigram.log_prob);
  }
  if (unknown_ == kNoWord) {
    unknown_ = static_cast<Word>(words_.size());
    words_.emplace_back("<unk>");
    unigrams.push_back({kNoHistory, unknown_, rarest, 0});
  }
  if (unigrams[unknown_].log_prob <= kAsGoodAsNever) unigrams[unknown_].log_prob = rarest;
  add_order(std::move(unigrams));
}

int64_t NgramModel::add_order(std::vector<Ngram> ngrams) {
  const auto before = [](const Ngram& a, const Ngram& b) {
    return std::tie(a.context, a.word, b.log_prob) < std::tie(b.context, b.word, a.log_prob);
  };
  const auto same = [](const Ngram& a, const Ngram& b) { return a.context == b.context && a.word == b.word; };
  if (!std::is_sorted(ngrams.begin(), ngrams.end(), before)) std::sort(ngrams.begin(), ngrams.end(), before);
  const int64_t listed = std::ssize(ngrams);
  ngrams.erase(std::unique(ngrams.begin(), ngrams.end(), same), ngrams.end());

  const auto first = static_cast<uint32_t>(entries_.size());
  entries_.reserve(first + ngrams.size());
  auto next = ngrams.begin();
  for (; childless_ < first; ++childless_) {
    links_[childless_].first_child = static_cast<uint32_t>(entries_.size());
    for (; next != ngrams.end() && next->context == childless_; ++next)
      entries_.push_back({next->word, next->log_prob});
  }
  links_[first].first_child = static_cast<uint32_t>(entries_.size());

  if (++orders_added_ < order_) {
    links_.reserve(entries_.size() + 1);
    links_.resize(entries_.size() + 1);
    for (size_t i = 0; i < ngrams.size(); ++i) {
      links_[first + i].shorter = shorter_after(ngrams[i].context, ngrams[i].word);
      links_[first + i].backoff = ngrams[i].backoff;
    }
  }
  return listed - std::ssize(ngrams);
}

uint32_t NgramModel::child(Context context, Word word) const {
  if (context == kNoHistory) return word + 1;
  const auto end = entries_.begin() + links_[context + 1].first_child;
  const auto found = std::partition_point(entries_.begin() + links_[context].first_child, end,
                                          [word](const Entry& entry) { return entry.word < word; });
  return found != end && found->word == word ? static_cast<uint32_t>(found - entries_.begin()) : kNoContext;
}

// A pruned model may lack any suffix of an n-gram but its last word.
auto NgramModel::shorter_after(Context context, Word word) const -> Context {
  while (context != kNoHistory) {
    context = links_[context].shorter;
    if (const uint32_t found = child(context, word); found != kNoContext) return found;
  }
  return kNoHistory;
}

auto NgramModel::context_of(std::span<const Word> history) const -> Context {
  Context context = kNoHistory;
  for (size_t i = 0; i < history.size() && context != kNoContext; ++i) context = child(context, history[i]);
  return context;
}

auto NgramModel::step(Context context, Word word) const -> Step {
  float backoff = 0;
  uint32_t found = child(context, word);
  while (found == kNoContext) {
    backoff += links_[context].backoff;
    context = links_[context].shorter;
    found = child(context, word);
  }
  return {backoff + entries_[found].log_prob, found < childless_ ? found : shorter_after(context, word)};
}

}  // namespace ds::lm
