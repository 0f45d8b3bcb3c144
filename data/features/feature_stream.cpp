#include "data/features/feature_stream.h"

#include <algorithm>
#include <utility>

#include "data/audio/audio_file.h"
#include "data/audio/resample.h"
#include "data/features/analyzer.h"
#include "data/features/finisher.h"
#include "data/features/neighbours.h"
#include "data/features/pitch.h"

namespace ds::data {
namespace {

// Frames are analysed this many at a time, which keeps their samples in the cache.
constexpr int64_t kBlockFrames = 1024;

struct Recording {
  AudioSource source;
  int sample_rate;
  int64_t samples;
};

Recording probe(const AudioSource& source, int sample_rate) {
  const AudioInfo info = probe_audio(source);
  return {source, sample_rate, resampled_length(info.samples, info.sample_rate, sample_rate)};
}

// The best path needs the whole recording at once.
std::vector<float> pitch_of(const PitchTracker* tracker, const Recording& recording, int64_t frames) {
  if (tracker == nullptr) return {};
  return pitch_features(
      (*tracker)(AudioStream(recording.source, recording.sample_rate).read(recording.samples), frames));
}

// One pass over a recording.
class RawFrames {
 public:
  RawFrames(const Analyzer& analyzer, const Recording& recording, std::span<const float> pitch)
      : analyzer_(analyzer), recording_(recording), pitch_(pitch), audio_(recording.source, recording.sample_rate) {}

  // Each interval starts where the last one ended.
  std::vector<float> read(IndexRange frames) {
    const IndexRange needed = analyzer_.framing().samples_of(frames, recording_.samples);
    const int64_t missing = needed.end - first_ - std::ssize(held_);
    const std::vector<float> more = audio_.read(missing);
    if (std::ssize(more) < missing) fail("{} became shorter while it was being read", recording_.source.name());
    held_.insert(held_.end(), more.begin(), more.end());
    held_.erase(held_.begin(), held_.begin() + (needed.begin - first_));
    first_ = needed.begin;
    std::vector<float> bands = analyzer_({.samples = held_, .first = first_, .total = recording_.samples}, frames);
    if (pitch_.empty()) return bands;
    return side_by_side(bands, analyzer_.width(), pitch_.subspan(frames.begin * kPitchWidth), kPitchWidth);
  }

 private:
  const Analyzer& analyzer_;
  const Recording& recording_;
  std::span<const float> pitch_;
  AudioStream audio_;
  std::vector<float> held_;
  int64_t first_ = 0;
};

}  // namespace

class FeatureStream::State {
 public:
  State(FeatureExtractor features, const AudioSource& source, std::vector<SampleRange> uncounted)
      : features_(std::move(features)),
        uncounted_(std::move(uncounted)),
        recording_(probe(source, features_.options().sample_rate)),
        raw_frames_(features_.analyzer().framing().frames(recording_.samples)),
        pitch_(pitch_of(features_.pitch_.get(), recording_, raw_frames_)),
        finisher_(features_.options(), features_.raw_width(), [this](const auto& visit) { replay(visit); }),
        raw_(features_.analyzer(), recording_, pitch_) {}

  int64_t samples() const { return recording_.samples; }
  int64_t frames() const { return (raw_frames_ + step() - 1) / step(); }

  std::vector<float> read(int64_t count) {
    const int64_t wanted = std::clamp<int64_t>(count, 0, frames()) * features_.width();
    while (std::ssize(unread_) < wanted && next_raw_ < raw_frames_) {
      const int64_t first = std::exchange(next_raw_, std::min(next_raw_ + kBlockFrames, raw_frames_));
      const std::vector<float> block = finisher_.push(raw_.read({first, next_raw_}), next_raw_ == raw_frames_);
      unread_.insert(unread_.end(), block.begin(), block.end());
    }
    std::vector<float> rest(unread_.begin() + std::min(wanted, std::ssize(unread_)), unread_.end());
    unread_.resize(unread_.size() - rest.size());
    return std::exchange(unread_, std::move(rest));
  }

 private:
  int step() const { return features_.options().subsampling; }

  void replay(const std::function<void(std::span<const float>)>& visit) const {
    RawFrames pass(features_.analyzer(), recording_, pitch_);
    const int64_t stride = features_.options().stride_samples();
    int64_t next = 0;
    // What is not counted is read all the same, since a leap would hold all the samples that it passes.
    const auto advance_to = [&](int64_t frame, bool counts) {
      for (const int64_t end = std::min(frame, raw_frames_); next < end;) {
        const int64_t first = std::exchange(next, std::min(next + kBlockFrames, end));
        const std::vector<float> block = pass.read({first, next});
        if (counts) visit(block);
      }
    };
    for (const SampleRange& range : uncounted_) {
      advance_to(range.begin / stride, true);
      advance_to(range.end / stride, false);
    }
    advance_to(raw_frames_, true);
  }

  const FeatureExtractor features_;
  const std::vector<SampleRange> uncounted_;
  const Recording recording_;
  const int64_t raw_frames_;
  const std::vector<float> pitch_;
  Finisher finisher_;
  RawFrames raw_;
  int64_t next_raw_ = 0;
  std::vector<float> unread_;
};

FeatureStream::FeatureStream(const FeatureExtractor& features, const AudioSource& source,
                             std::vector<SampleRange> uncounted)
    : state_(std::make_unique<State>(features, source, std::move(uncounted))) {}

FeatureStream::~FeatureStream() = default;

int64_t FeatureStream::samples() const { return state_->samples(); }

int64_t FeatureStream::frames() const { return state_->frames(); }

std::vector<float> FeatureStream::read(int64_t count) { return state_->read(count); }

}  // namespace ds::data
