#include "engine/decode/beam.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace ds {
namespace {

using AtLimit = SearchRules::AtLimit;

// ESPnet's end test: hypotheses of three lengths in a row are this far below the best.
constexpr double kEndMargin = 10;
// What rounding can add to a score that should only fall.
constexpr double kScoreSlack = 1e-2;

}  // namespace

Beam::Beam(const SearchRules& rules, int32_t end, CountWords count_words)
    : rules_(rules), end_(end), count_words_(std::move(count_words)), live_(1), best_(kImpossible) {}

std::vector<Candidate> Beam::step(std::vector<Candidate> candidates) {
  ++steps_;
  if (rules_.ends_compete) {
    choose_with_ends(candidates);
  } else {
    choose_apart_from_ends(candidates);
  }
  if (candidates.empty() || at_limit() || end_detected() || !could_enter_nbest(candidates.front().score))
    candidates.clear();
  std::vector<Hypothesis> next;
  next.reserve(candidates.size());
  for (const Candidate& candidate : candidates) next.push_back(extended(candidate));
  live_ = std::move(next);
  return candidates;
}

Hypothesis Beam::extended(const Candidate& candidate) const {
  const std::vector<Token>& past = live_[candidate.slot].tokens;
  Hypothesis hypothesis{.score = candidate.score};
  hypothesis.tokens.reserve(past.size() + 1);
  hypothesis.tokens.assign(past.begin(), past.end());
  hypothesis.tokens.push_back({.id = candidate.symbol, .log_prob = candidate.log_prob});
  return hypothesis;
}

void Beam::keep_best(std::vector<Candidate>& candidates) const {
  const auto kept = candidates.begin() + std::min<int64_t>(rules_.width, std::ssize(candidates));
  std::partial_sort(candidates.begin(), kept, candidates.end(), [](const Candidate& a, const Candidate& b) {
    return std::tie(b.score, a.slot, a.symbol) < std::tie(a.score, b.slot, b.symbol);
  });
  candidates.erase(kept, candidates.end());
}

void Beam::choose_with_ends(std::vector<Candidate>& candidates) {
  keep_best(candidates);
  for (const Candidate& candidate : candidates) {
    if (at_limit()) {
      cut_off(candidate);
    } else if (candidate.symbol == end_) {
      finish(extended(candidate));
    }
  }
  std::erase_if(candidates, [this](const Candidate& candidate) { return candidate.symbol == end_; });
}

void Beam::choose_apart_from_ends(std::vector<Candidate>& candidates) {
  std::vector<Candidate> ending(rules_.width, {0, end_, kImpossible});
  for (const Candidate& candidate : candidates) {
    if (candidate.symbol == end_) ending[candidate.slot] = candidate;
  }
  std::erase_if(candidates, [this](const Candidate& candidate) { return candidate.symbol == end_; });
  keep_best(candidates);
  const double worst = std::ssize(candidates) == rules_.width ? candidates.back().score : kImpossible;
  // ESPnet lets each slot finish one hypothesis: the one that leaves it or else, at the limit, the one that enters.
  for (int32_t slot = 0; slot < rules_.width; ++slot) {
    if (ending[slot].score > worst) {
      if (steps_ <= rules_.max_steps_to_end) finish(extended(ending[slot]));
    } else if (at_limit() && slot < std::ssize(candidates)) {
      cut_off(candidates[slot]);
    }
  }
}

void Beam::cut_off(const Candidate& candidate) {
  Hypothesis hypothesis = extended(candidate);
  hypothesis.capped = candidate.symbol != end_;
  if (rules_.at_limit == AtLimit::given_an_end) hypothesis.tokens.push_back({.id = end_});
  finish(std::move(hypothesis));
}

void Beam::finish(Hypothesis hypothesis) {
  if (steps_ < rules_.min_steps) return;
  const auto length = static_cast<int32_t>(hypothesis.tokens.size());
  double& score = hypothesis.score;
  score += rules_.step_bonus * steps_;
  if (rules_.word_bonus != 0) score += rules_.word_bonus * std::sqrt(count_words_(hypothesis.symbols()));
  best_ = std::max(best_, score);
  double& best_of_length = best_of_length_.try_emplace(length, score).first->second;
  best_of_length = std::max(best_of_length, score);
  if (rules_.divides_by_length) score /= length + 1;

  const auto worse =
      std::find_if(finished_.begin(), finished_.end(), [&](const Hypothesis& other) { return other.score < score; });
  finished_.insert(worse, std::move(hypothesis));
  if (std::ssize(finished_) > rules_.nbest) finished_.pop_back();
}

bool Beam::end_detected() const {
  if (!rules_.detects_end) return false;
  // ESPnet compares a step's number from 0 with lengths that count the start symbol, so it looks two steps back.
  for (int32_t length = steps_ - 4; length <= steps_ - 2; ++length) {
    const auto found = best_of_length_.find(length);
    if (found == best_of_length_.end() || found->second >= best_ - kEndMargin) return false;
  }
  return true;
}

// Log-probabilities only fall, so a search can stop early with the same result.
bool Beam::could_enter_nbest(double score) const {
  if (rules_.scores_can_rise || std::ssize(finished_) < rules_.nbest) return true;
  double ceiling = score + kScoreSlack + std::max(rules_.step_bonus * steps_, rules_.step_bonus * rules_.max_steps) +
                   std::max(rules_.word_bonus, 0.0) * std::sqrt(rules_.max_steps);
  if (rules_.divides_by_length && ceiling < 0) ceiling /= rules_.max_steps + 2;
  return ceiling >= finished_.back().score;
}

}  // namespace ds
