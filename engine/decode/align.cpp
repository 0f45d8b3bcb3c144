#include "engine/decode/align.h"

#include <algorithm>

#include "kernels/ctc/alignment.h"

namespace ds {
namespace {

constexpr float kCostsPerNat = 1024, kHighestCost = (1 << 14) - 1;

uint16_t cost_of(float log_prob) {
  return static_cast<uint16_t>(std::clamp(-log_prob * kCostsPerNat, 0.0F, kHighestCost));
}

float log_prob_of(uint16_t cost) { return -static_cast<float>(cost) / kCostsPerNat; }

}  // namespace

void add_frame(Token& token, int64_t frame, float log_prob) {
  const float rounded = log_prob_of(cost_of(log_prob));
  token = token.has_frames() ? Token{token.id, std::min(token.first_frame, frame), std::max(token.end_frame, frame + 1),
                                     std::max(token.log_prob, rounded)}
                             : Token{token.id, frame, frame + 1, rounded};
}

CtcAligner::CtcAligner(std::span<const int32_t> labels, int32_t classes, int32_t blank, AlignLimits limits)
    : classes_(classes), limits_(limits), class_of_(2 * labels.size() + 1, blank), tokens_(tokens_of(labels)) {
  for (size_t i = 0; i < labels.size(); ++i) class_of_[2 * i + 1] = labels[i];
}

void CtcAligner::feed(std::span<const float> log_probs) {
  for (; !log_probs.empty(); log_probs = log_probs.subspan(classes_)) {
    if (std::ssize(rows_) >= limits_.frames) settle_older_half();
    advance(log_probs.first(classes_));
  }
}

void CtcAligner::advance(std::span<const float> frame) {
  const int64_t old_end = first_state_ + std::ssize(scores_);
  int64_t first = first_state_, end = std::min(old_end + 2, std::ssize(class_of_));
  if (end - first > limits_.states) {
    first = std::clamp(best_state() - limits_.states / 2, first, end - limits_.states);
    end = first + limits_.states;
  }
  const auto before = [&](int64_t state) {
    return state >= first_state_ && state < old_end ? scores_[state - first_state_] : kImpossible;
  };
  std::vector<double> scores(end - first);
  Row& row = rows_.emplace_back(Row{first, std::vector<Cell>(end - first)});
  for (int64_t state = first; state < end; ++state) {
    // A blank may be left out, except between equal labels.
    const int longest_step = state >= 2 && class_of_[state] != class_of_[state - 2] ? 2 : 1;
    int step = 0;
    for (int other = 1; other <= longest_step; ++other)
      step = before(state - other) > before(state - step) ? other : step;
    const float log_prob = std::max(kernels::kLeastAlignedLogProb, frame[class_of_[state]]);  // also for NaN
    scores[state - first] = before(state - step) + log_prob;
    row.cells[state - first] = {static_cast<uint16_t>(step), cost_of(log_prob)};
  }
  scores_ = std::move(scores);
  first_state_ = first;
}

int64_t CtcAligner::best_state() const {
  return first_state_ + (std::max_element(scores_.begin(), scores_.end()) - scores_.begin());
}

int64_t CtcAligner::ancestor(int64_t state, int64_t frames) const {
  for (auto row = rows_.rbegin(); row != rows_.rend() - frames; ++row) state -= row->at(state).step;
  return state;
}

void CtcAligner::settle_older_half() {
  const int64_t frames = std::ssize(rows_) / 2, chosen = ancestor(best_state(), frames);
  for (int64_t i = 0; i < std::ssize(scores_); ++i) {
    if (scores_[i] != kImpossible && ancestor(first_state_ + i, frames) != chosen) scores_[i] = kImpossible;
  }
  settle(frames, chosen);
}

void CtcAligner::settle(int64_t frames, int64_t state) {
  for (int64_t t = frames - 1; t >= 0; --t) {
    const Cell cell = rows_[t].at(state);
    if (state % 2 == 1) add_frame(tokens_[state / 2], settled_frames_ + t, log_prob_of(cell.cost));
    state -= cell.step;
  }
  rows_.erase(rows_.begin(), rows_.begin() + frames);
  settled_frames_ += frames;
}

std::optional<std::vector<Token>> CtcAligner::finish() {
  // A path ends on the last label or on the blank after it.
  const int64_t last_label = std::max<int64_t>(std::ssize(class_of_) - 2 - first_state_, 0);
  if (last_label >= std::ssize(scores_)) return std::nullopt;
  const auto best = std::max_element(scores_.begin() + last_label, scores_.end());
  if (*best == kImpossible) return std::nullopt;
  settle(std::ssize(rows_), first_state_ + (best - scores_.begin()));
  return std::move(tokens_);
}

bool align_tokens(std::span<const float> log_probs, const SearchSymbols& symbols, std::span<Token> tokens) {
  std::vector<int32_t> labels = ids_of(tokens);
  std::erase_if(labels, [&](int32_t id) { return symbols.is_special(id); });
  CtcAligner aligner(labels, symbols.count, symbols.blank);
  aligner.feed(log_probs);
  const std::optional<std::vector<Token>> aligned = aligner.finish();
  if (!aligned) return false;
  auto next = aligned->begin();
  for (Token& token : tokens) {
    if (!symbols.is_special(token.id)) token = *next++;
  }
  return true;
}

}  // namespace ds
