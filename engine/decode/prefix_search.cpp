#include "engine/decode/prefix_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "engine/decode/log_add.h"

namespace ds {
namespace {

double log_prob_in(std::span<const float> frame, int32_t label) {
  return std::isfinite(frame[label]) ? frame[label] : kImpossible;
}

}  // namespace

PrefixSearch::PrefixSearch(const DecodeOptions& options, const SearchSymbols& classes)
    : classes_(classes),
      width_(options.beam_width),
      nbest_(options.nbest),
      cutoff_top_n_(options.cutoff_top_n),
      cutoff_prob_(options.cutoff_prob),
      penalty_(options.penalty),
      guide_(options),
      beam_{{.node = tree_.root(), .by_label = kImpossible, .guide = guide_.start()}},
      places_{0} {}

void PrefixSearch::feed(std::span<const float> log_probs) {
  for (; !log_probs.empty(); log_probs = log_probs.subspan(classes_.count)) step(log_probs.first(classes_.count));
}

void PrefixSearch::step(std::span<const float> frame) {
  threshold_ = kImpossible;
  // These come first, since they set a threshold that spares most extensions.
  for (const Prefix& prefix : beam_) carry_over(prefix, frame);
  choose_labels(frame);
  for (const Prefix& prefix : beam_) extend(prefix, frame);
  adopt_next();
}

void PrefixSearch::choose_labels(std::span<const float> frame) {
  double highest = kImpossible;
  for (const Prefix& prefix : beam_)
    highest = std::max(highest, prefix.by_either + prefix.length_bonus + guide_.ceiling(prefix.guide));
  const double needed = threshold_ - highest - penalty_;
  labels_.clear();
  for (int32_t label = 0; label < classes_.count; ++label) {
    if (log_prob_in(frame, label) > needed && !classes_.is_special(label)) labels_.push_back(label);
  }
  auto last = labels_.begin() + std::min<int64_t>(cutoff_top_n_, std::ssize(labels_));
  std::partial_sort(labels_.begin(), last, labels_.end(),
                    [frame](int32_t a, int32_t b) { return frame[a] != frame[b] ? frame[a] > frame[b] : a < b; });
  if (cutoff_prob_ < 1) {
    // The likeliest class is always tried, and the blank counts at its place in the order.
    const double blank = log_prob_in(frame, classes_.blank);
    double mass = 0;
    last = std::find_if(labels_.begin(), last, [&](int32_t label) {
      const double before = mass + (blank >= frame[label] ? std::exp(blank) : 0);
      mass += std::exp(frame[label]);
      return before > 0 && before >= cutoff_prob_;
    });
  }
  labels_.erase(last, labels_.end());
}

// A label can follow itself only after a blank.
double PrefixSearch::ready_for(const Prefix& prefix, int32_t label) const {
  return label == tree_.label(prefix.node) ? prefix.by_blank : prefix.by_either;
}

void PrefixSearch::carry_over(const Prefix& prefix, std::span<const float> frame) {
  Prefix same = prefix;
  same.by_blank = prefix.by_either + log_prob_in(frame, classes_.blank);
  if (const int32_t last = tree_.label(prefix.node); last >= 0) {
    if (const Node parent = tree_.parent(prefix.node); is_live(parent))
      same.by_label = log_add(same.by_label, ready_for(beam_[places_[parent]], last));
    same.by_label += log_prob_in(frame, last);
  }
  same.by_either = log_add(same.by_blank, same.by_label);
  same.score = same.by_either + same.length_bonus + same.guide.score;
  offer(same);
}

void PrefixSearch::extend(const Prefix& prefix, std::span<const float> frame) {
  const double length_bonus = prefix.length_bonus + penalty_;
  const double ceiling = prefix.by_either + length_bonus + guide_.ceiling(prefix.guide);
  for (const int32_t label : labels_) {
    if (ceiling + frame[label] <= threshold_) break;
    const double log_prob = ready_for(prefix, label) + frame[label];
    const Guide::State guide = guide_.after(prefix.guide, label);
    const double score = log_prob + length_bonus + guide.score;
    // A live child has taken these paths already.
    if (score > threshold_ && !is_live(tree_.child(prefix.node, label)))
      offer({prefix.node, label, kImpossible, log_prob, log_prob, length_bonus, guide, score});
  }
}

void PrefixSearch::offer(const Prefix& prefix) {
  if (prefix.score <= threshold_) return;
  if (std::ssize(next_) < width_) {
    ranking_.emplace_back(prefix.score, static_cast<int32_t>(next_.size()));
    next_.push_back(prefix);
  } else {
    std::pop_heap(ranking_.begin(), ranking_.end(), std::greater<>());
    ranking_.back().first = prefix.score;
    next_[ranking_.back().second] = prefix;
  }
  std::push_heap(ranking_.begin(), ranking_.end(), std::greater<>());
  if (std::ssize(next_) == width_) threshold_ = ranking_.front().first;
}

void PrefixSearch::adopt_next() {
  for (Prefix& prefix : next_) {
    if (prefix.added < 0) {
      tree_.hold(prefix.node);
    } else {
      prefix.node = tree_.hold_child(prefix.node, std::exchange(prefix.added, -1));
    }
  }
  for (const Prefix& prefix : beam_) {
    places_[prefix.node] = -1;
    tree_.release(prefix.node);
  }
  places_.resize(tree_.capacity(), -1);
  beam_.clear();
  std::sort(ranking_.begin(), ranking_.end(), std::greater<>());
  for (const auto& [score, place] : ranking_) {
    places_[next_[place].node] = static_cast<int32_t>(beam_.size());
    beam_.push_back(next_[place]);
  }
  next_.clear();
  ranking_.clear();
}

std::vector<int32_t> PrefixSearch::best() const {
  return beam_.empty() ? std::vector<int32_t>() : tree_.labels(beam_.front().node);
}

double PrefixSearch::best_score() const { return beam_.empty() ? kImpossible : beam_.front().score; }

std::vector<Hypothesis> PrefixSearch::results() {
  if (beam_.empty()) return {{.score = kImpossible}};  // after a frame that allows nothing, such as one of NaNs
  std::vector<std::pair<double, Node>> ended;
  ended.reserve(beam_.size());
  // The end earns the penalty too, as in ESPnet's searches.
  for (const Prefix& prefix : beam_)
    ended.emplace_back(prefix.by_either + prefix.length_bonus + penalty_ + guide_.at_end(prefix.guide), prefix.node);
  std::stable_sort(ended.begin(), ended.end(), [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Hypothesis> list(std::min<size_t>(nbest_, ended.size()));
  for (size_t n = 0; n < list.size(); ++n) {
    list[n] = {.tokens = tokens_of(tree_.labels(ended[n].second)), .score = ended[n].first};
    if (classes_.end >= 0) list[n].tokens.push_back({.id = classes_.end});
  }
  return list;
}

std::vector<int32_t> PrefixSearch::settle(int32_t open) {
  if (beam_.empty()) return {};
  Node stem = beam_.front().node;
  for (; open > 0 && stem != tree_.root(); --open) stem = tree_.parent(stem);
  std::vector<int32_t> settled = tree_.labels(stem);
  if (settled.empty()) return settled;
  threshold_ = kImpossible;
  for (const Prefix& prefix : beam_) {
    Node node = prefix.node;
    while (node != stem && node != PrefixTree::kNone) node = tree_.parent(node);
    if (node == stem) offer(prefix);
  }
  adopt_next();
  tree_.make_root(stem);
  return settled;
}

}  // namespace ds
