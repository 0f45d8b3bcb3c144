#include "engine/infer/speaker_tracer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "common/assignment.h"
#include "common/random.h"

namespace ds {
namespace {

constexpr float kLikely = 0.5F;
// An output that claims less than this share of a speaker's frames is someone new, if a label is free.
constexpr double kLeastClaim = 0.2;
// Neighbours are sampled together, since a recurrent encoder makes little of single frames.
constexpr int64_t kRunFrames = 5;

struct Solo {
  int32_t speaker;
  float margin;  // over the next most probable
};

std::optional<Solo> solo_in(std::span<const float> probabilities) {
  const auto best = std::max_element(probabilities.begin(), probabilities.end());
  float second = 0;
  for (auto other = probabilities.begin(); other != probabilities.end(); ++other)
    second = other == best ? second : std::max(second, *other);
  if (*best <= kLikely || second >= kLikely) return std::nullopt;
  return Solo{static_cast<int32_t>(best - probabilities.begin()), *best - second};
}

// Keeping the frames with the shortest waits is weighted reservoir sampling: the sample spreads evenly over all that a
// speaker has said, so a late chunk adds little to it, and it leans towards clear frames without being only those.
double wait_of(int64_t time, float margin) {
  return -std::log1p(-Random(RandomKey(time / kRunFrames)).uniform()) / (margin * margin);
}

bool ever_talks(const Activity& activity, int32_t speaker) {
  for (int32_t t = 0; t < activity.frames; ++t) {
    if (activity.at(t, speaker) > kLikely) return true;
  }
  return false;
}

}  // namespace

std::vector<float> SpeakerTracer::replay() const {
  std::vector<float> features;
  for (const Frame& frame : frames_) features.insert(features.end(), frame.features.begin(), frame.features.end());
  return features;
}

Activity SpeakerTracer::relabelled(const Activity& heard) const {
  std::vector<int32_t> label_of(heard.speakers);
  std::iota(label_of.begin(), label_of.end(), 0);
  if (!frames_.empty()) {
    std::vector<double> gains(int64_t{heard.speakers} * speakers_);
    for (int32_t output = 0; output < heard.speakers; ++output) {
      const double least = ever_talks(heard, output) ? kLeastClaim : 0;
      for (int64_t t = 0; t < std::ssize(frames_); ++t) {
        for (int32_t label = 0; label < speakers_; ++label)
          gains[output * speakers_ + label] += frames_[t].probabilities[label] * (heard.at(t, output) - least);
      }
    }
    label_of = best_assignment(gains, heard.speakers, speakers_);
  }
  Activity result{heard.frames, speakers_, std::vector<float>(int64_t{heard.frames} * speakers_)};
  for (int64_t t = 0; t < heard.frames; ++t) {
    for (int32_t output = 0; output < heard.speakers; ++output)
      result.probabilities[t * speakers_ + label_of[output]] = heard.at(t, output);
  }
  return result;
}

void SpeakerTracer::keep_sample() {
  std::vector<std::vector<std::pair<double, size_t>>> queues(speakers_);
  for (size_t i = 0; i < frames_.size(); ++i) {
    if (const std::optional<Solo> solo = solo_in(frames_[i].probabilities))
      queues[solo->speaker].emplace_back(wait_of(frames_[i].time, solo->margin), i);
  }
  std::vector<Frame> kept;
  for (auto& queue : queues) {
    std::sort(queue.begin(), queue.end());
    queue.resize(std::min<size_t>(queue.size(), frames_each_));
    for (const auto& [wait, index] : queue) kept.push_back(std::move(frames_[index]));
  }
  std::sort(kept.begin(), kept.end(), [](const Frame& a, const Frame& b) { return a.time < b.time; });
  frames_ = std::move(kept);
}

Activity SpeakerTracer::link(const Activity& heard, std::span<const float> chunk) {
  const int64_t replayed = std::ssize(frames_), fresh = std::ssize(chunk) / width_;
  if (heard.frames != replayed + fresh || heard.speakers > speakers_) {
    fail("speaker tracing: {} frames of up to {} speakers were answered with {} of {}", replayed + fresh, speakers_,
         heard.frames, heard.speakers);
  }
  Activity activity = relabelled(heard);

  for (int64_t t = 0; t < fresh; ++t) {
    const auto features = chunk.subspan(t * width_, width_);
    frames_.push_back({frames_linked_++, {features.begin(), features.end()}, std::vector<float>(speakers_)});
  }
  for (int64_t t = 0; t < std::ssize(frames_); ++t) {
    Frame& frame = frames_[t];
    const float weight = 1 / static_cast<float>(++frame.hearings);
    for (int32_t label = 0; label < speakers_; ++label)
      frame.probabilities[label] = std::lerp(frame.probabilities[label], activity.at(t, label), weight);
  }
  keep_sample();

  activity.frames = static_cast<int32_t>(fresh);
  activity.probabilities.erase(activity.probabilities.begin(), activity.probabilities.begin() + replayed * speakers_);
  return activity;
}

}  // namespace ds
