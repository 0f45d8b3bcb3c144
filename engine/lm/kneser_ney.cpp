#include "engine/lm/kneser_ney.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/error.h"

namespace ds::lm {
namespace {

constexpr size_t kArpaPieceBytes = 1 << 20;

// A distinct n-gram of the text.
struct CountedNgram {
  uint32_t position;         // of one occurrence
  uint32_t context, suffix;  // without its last word and without its first, among the n-grams of the order below
  uint32_t count = 0;
  uint32_t adjusted = 0;  // the distinct words before it; its count where there can be none
  float prob = 0, backoff = 1;
};
using CountedOrder = std::vector<CountedNgram>;

// Taken from adjusted counts of 0, 1, 2, and 3 or more.
struct Discounts {
  std::array<double, 4> amounts{0, 0.5, 1, 1.5};
  bool fixed = true;

  double of(const CountedNgram& ngram) const { return amounts[std::min<uint32_t>(ngram.adjusted, 3)]; }
};

Discounts estimate_discounts(const CountedOrder& ngrams) {
  std::array<double, 5> having{};
  for (const CountedNgram& ngram : ngrams) {
    if (ngram.adjusted < having.size()) ++having[ngram.adjusted];
  }
  Discounts estimate{.fixed = false};
  for (int k = 1; k <= 3; ++k) {
    if (having[k] == 0) return {};
    estimate.amounts[k] = k - (k + 1) * having[1] / (having[1] + 2 * having[2]) * having[k + 1] / having[k];
    if (estimate.amounts[k] <= 0) return {};
  }
  return estimate;
}

class KneserNey {
 public:
  KneserNey(const Sentences& sentences, const KneserNeyOptions& options)
      : options_(options), words_(sentences.words()), tokens_(sentences.tokens()) {
    forget_rare_words();
    count_ngrams();
    adjust_counts();
    for (int n = 1; n <= options.order; ++n) interpolate(n);
  }

  const std::vector<OrderSummary>& summary() const { return summary_; }

  void write(const std::function<void(std::string_view)>& sink) const {
    std::string text = "\\data\\\n";
    for (int n = 1; n <= options_.order; ++n) text += fmt::format("ngram {}={}\n", n, summary_[n - 1].ngrams);
    for (int n = 1; n <= options_.order; ++n) {
      text += fmt::format("\n\\{}-grams:\n", n);
      for (const CountedNgram& ngram : orders_[n - 1]) {
        if (is_kept(ngram, n)) append_line(ngram, n, text);
        if (text.size() < kArpaPieceBytes) continue;
        sink(text);
        text.clear();
      }
    }
    sink(text + "\n\\end\\\n");
  }

 private:
  bool is_kept(const CountedNgram& ngram, int n) const {
    return n == 1 || int64_t{ngram.count} > options_.prune[std::min<size_t>(n, options_.prune.size()) - 1];
  }

  void forget_rare_words() {
    std::vector<int64_t> counts(words_.size());
    for (const int32_t token : tokens_) ++counts[token];
    for (int32_t& token : tokens_) {
      if (token > Sentences::kEnd && counts[token] <= options_.prune[0]) token = Sentences::kUnknown;
    }
  }

  // In the order of the words from there on, so that the occurrences of any n-gram are neighbours.
  std::vector<uint32_t> sorted_positions() const {
    std::vector<uint32_t> positions(tokens_.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::sort(positions.begin(), positions.end(), [this](uint32_t a, uint32_t b) {
      for (int i = 1; i < options_.order && tokens_[a] == tokens_[b] && tokens_[a] != Sentences::kEnd; ++i) {
        ++a;
        ++b;
      }
      return tokens_[a] < tokens_[b];
    });
    return positions;
  }

  void count_ngrams() {
    std::vector<uint32_t> positions = sorted_positions();
    // The number of the n-gram that starts at each position, in the order below and in this one.
    std::vector<uint32_t> below(tokens_.size() + 1), here(below.size());
    for (int n = 1; n <= options_.order; ++n) {
      CountedOrder& ngrams = orders_.emplace_back();
      for (const uint32_t at : positions) {
        if (ngrams.empty() || ngrams.back().context != below[at] ||
            tokens_[ngrams.back().position + n - 1] != tokens_[at + n - 1])
          ngrams.push_back({.position = at, .context = below[at], .suffix = below[at + 1]});
        ++ngrams.back().count;
        here[at] = static_cast<uint32_t>(ngrams.size() - 1);
      }
      ngrams.shrink_to_fit();
      below.swap(here);
      std::erase_if(positions, [&](uint32_t at) { return tokens_[at + n - 1] == Sentences::kEnd; });
    }
  }

  void adjust_counts() {
    for (int n = 1; n <= options_.order; ++n) {
      for (CountedNgram& ngram : orders_[n - 1]) {
        const bool starts = tokens_[ngram.position] == Sentences::kStart;
        if (starts ? n > 1 : n == options_.order) ngram.adjusted = ngram.count;
        if (n > 1) ++orders_[n - 2][ngram.suffix].adjusted;
      }
    }
    // <unk> is a word even if the text never has it. It comes last, to leave the others' numbers alone.
    if (tokens_[orders_[0].front().position] != Sentences::kUnknown) {
      orders_[0].push_back({.position = static_cast<uint32_t>(tokens_.size())});
      tokens_.push_back(Sentences::kUnknown);
    }
  }

  // What discounts and pruning take from a context's n-grams is shared out as the order below would.
  void interpolate(int n) {
    CountedOrder& ngrams = orders_[n - 1];
    const Discounts discounts = estimate_discounts(ngrams);
    OrderSummary& summary = summary_.emplace_back(OrderSummary{.fixed_discounts = discounts.fixed && !ngrams.empty()});
    const double uniform = 1.0 / static_cast<double>(orders_[0].size() - 1);  // <s> is never predicted
    for (auto first = ngrams.begin(), last = first; first != ngrams.end(); first = last) {
      double total = 0, spare = 0;
      for (; last != ngrams.end() && last->context == first->context; ++last) {
        total += last->adjusted;
        spare += is_kept(*last, n) ? discounts.of(*last) : last->adjusted;
      }
      if (n > 1) orders_[n - 2][first->context].backoff = static_cast<float>(spare / total);
      for (auto ngram = first; ngram != last; ++ngram) {
        if (!is_kept(*ngram, n)) continue;
        const double lower = n == 1 ? uniform : orders_[n - 2][ngram->suffix].prob;
        ngram->prob = static_cast<float>((ngram->adjusted - discounts.of(*ngram) + spare * lower) / total);
        ++summary.ngrams;
      }
    }
  }

  void append_line(const CountedNgram& ngram, int n, std::string& text) const {
    const bool never = n == 1 && tokens_[ngram.position] == Sentences::kStart;
    fmt::format_to(std::back_inserter(text), "{:.7g}", never ? -99.0 : std::log10(double{ngram.prob}));
    for (int i = 0; i < n; ++i) (text += i == 0 ? '\t' : ' ') += words_[tokens_[ngram.position + i]];
    if (ngram.backoff != 1) fmt::format_to(std::back_inserter(text), "\t{:.7g}", std::log10(double{ngram.backoff}));
    text += '\n';
  }

  const KneserNeyOptions& options_;
  const std::vector<std::string>& words_;
  std::vector<int32_t> tokens_;
  std::vector<CountedOrder> orders_;
  std::vector<OrderSummary> summary_;
};

}  // namespace

Sentences::Sentences() : words_{"<unk>", "<s>", "</s>"} {
  // A change of case must not make words of them.
  ids_ = {{"<unk>", kUnknown}, {"<s>", kStart}, {"</s>", kEnd}, {"<UNK>", kUnknown}, {"<S>", kStart}, {"</S>", kEnd}};
}

void Sentences::add(std::span<const std::string_view> words) {
  if (tokens_.size() + words.size() > INT32_MAX) fail("the text passes the limit of 2 billion words");
  tokens_.push_back(kStart);
  for (const std::string_view word : words) {
    const auto [entry, is_new] = ids_.try_emplace(std::string(word), static_cast<int32_t>(words_.size()));
    if (is_new) words_.emplace_back(word);
    if (entry->second != kStart && entry->second != kEnd) tokens_.push_back(entry->second);
  }
  if (tokens_.back() == kStart) return tokens_.pop_back();
  tokens_.push_back(kEnd);
  ++count_;
}

void KneserNeyOptions::validate() const {
  if (prune.empty() || std::ssize(prune) > order)
    fail<UsageError>("--prune has {} numbers, but --order {} takes from 1 to {}", prune.size(), order, order);
  if (!std::is_sorted(prune.begin(), prune.end()))
    fail<UsageError>("the numbers of --prune must not fall: an n-gram needs its shorter parts");
}

std::vector<OrderSummary> write_kneser_ney(const Sentences& sentences, const KneserNeyOptions& options,
                                           const std::function<void(std::string_view)>& write) {
  options.validate();
  if (sentences.count() == 0) fail("there is no text to build a language model from");
  const KneserNey model(sentences, options);
  model.write(write);
  return model.summary();
}

}  // namespace ds::lm
