#include "engine/infer/clustering/frame_scores.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "common/assignment.h"

namespace ds::clustering {

FrameScores::FrameScores(const Segmentation& segmentation, std::span<const Piece> pieces,
                         std::span<const Voice> speakers)
    : segmentation_(segmentation), pieces_(pieces), speakers_(static_cast<int32_t>(speakers.size())) {
  cosines_.reserve(pieces.size() * speakers.size());
  for (const Piece& piece : pieces) {
    for (const Voice& speaker : speakers) cosines_.push_back(similarity(piece.voice, speaker));
  }
  pairings_.reserve(segmentation.windows.size());
  for (const Window& window : segmentation.windows) pairings_.push_back(pairing_in(window));
}

std::vector<float> FrameScores::likeness(int64_t frame) const {
  const auto first = std::ranges::partition_point(pieces_, [&](const Piece& p) { return p.frames.end <= frame; });
  const auto end = std::find_if(first, pieces_.end(), [&](const Piece& p) { return p.frames.first > frame; });
  std::vector<float> means(speakers_);
  for (auto piece = first; piece != end; ++piece) {
    const float* cosines = cosines_.data() + (piece - pieces_.begin()) * speakers_;
    for (int32_t c = 0; c < speakers_; ++c) means[c] += cosines[c] / static_cast<float>(end - first);
  }
  return means;
}

FrameScores::Pairing FrameScores::pairing_in(const Window& window) const {
  constexpr double kWeightInOverlap = 0.1;
  uint32_t ever_active = 0;
  for (int64_t frame = window.first; frame < window.end(); ++frame) ever_active |= window.active(frame);
  const auto row_of = [&](int output) { return std::popcount(ever_active & ((1U << output) - 1)); };

  std::vector<double> gains(int64_t{std::popcount(ever_active)} * speakers_);
  for (int64_t frame = window.first; frame < window.end(); ++frame) {
    const uint32_t active = window.active(frame);
    if (active == 0) continue;
    const std::vector<float> cosines = likeness(frame);
    const double weight = std::has_single_bit(active) ? 1 : kWeightInOverlap;
    for (uint32_t left = active; left != 0; left &= left - 1) {
      double* row = gains.data() + int64_t{row_of(std::countr_zero(left))} * speakers_;
      for (int32_t c = 0; c < speakers_; ++c) row[c] += weight * cosines[c];
    }
  }
  const std::vector<int32_t> speaker_of_row = best_assignment(gains, std::popcount(ever_active), speakers_);
  Pairing pairing{};
  for (int k = 0; k < std::ssize(pairing); ++k)
    pairing[k] = (ever_active >> k & 1) != 0 ? speaker_of_row[row_of(k)] : kUnassigned;
  return pairing;
}

std::vector<float> FrameScores::at(int64_t frame) const {
  constexpr float kWeightOfOutputs = 0.1F;
  std::vector<float> scores = likeness(frame);
  const std::span<const Window> covering = segmentation_.windows_around({frame, frame + 1});
  for (const Window& window : covering) {
    const Pairing& pairing = pairings_[&window - segmentation_.windows.data()];
    for (size_t k = 0; k < pairing.size(); ++k) {
      if (pairing[k] != kUnassigned)
        scores[pairing[k]] += kWeightOfOutputs * window.at(frame)[k] / static_cast<float>(covering.size());
    }
  }
  return scores;
}

std::vector<std::vector<FrameRange>> FrameScores::runs() const {
  std::vector<std::vector<FrameRange>> of_speaker(speakers_);
  for (int64_t frame = 0; frame < std::ssize(segmentation_.counts); ++frame) {
    const int32_t talking = std::min<int32_t>(segmentation_.counts[frame], speakers_);
    if (talking == 0) continue;
    std::vector<float> scores = at(frame);
    for (int32_t chosen = 0; chosen < talking; ++chosen) {
      const auto best = std::ranges::max_element(scores);
      *best = -std::numeric_limits<float>::infinity();
      std::vector<FrameRange>& runs = of_speaker[best - scores.begin()];
      if (runs.empty() || runs.back().end != frame) runs.push_back({frame, frame});
      ++runs.back().end;
    }
  }
  return of_speaker;
}

}  // namespace ds::clustering
