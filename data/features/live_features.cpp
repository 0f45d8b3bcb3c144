#include "data/features/live_features.h"

#include "data/features/analyzer.h"
#include "data/features/pitch.h"

namespace ds::data {
namespace {

Finisher causal_finisher(const FeatureExtractor& features) {
  if (const std::string why = why_not_live(features.options()); !why.empty()) fail("cannot stream, because {}", why);
  return {features.options(), features.raw_width(), /*replay=*/nullptr};
}

}  // namespace

std::string why_not_live(const FeatureOptions& options) {
  if (!options.takes_audio()) return "it takes ready features and no audio";
  if (has_pitch(options)) return "its pitch features follow the best path through the whole utterance";
  const std::string option(options.front_end->replays_for(options));
  if (option.empty()) return "";
  return fmt::format("its --{} {} needs the statistics of the whole utterance", option,
                     settings_of(options).at(option));
}

LiveFeatures::LiveFeatures(const FeatureExtractor& features, int sample_rate)
    : features_(features), sample_rate_(sample_rate), finisher_(causal_finisher(features)) {
  if (sample_rate != features.options().sample_rate) resampler_.emplace(sample_rate, features.options().sample_rate);
}

void LiveFeatures::hold(std::span<const float> samples, bool last) {
  received_ += std::ssize(samples);
  if (!resampler_) {
    held_.insert(held_.end(), samples.begin(), samples.end());
    return;
  }
  resampler_->push(samples, held_);
  if (!last) return;
  resampler_->flush(held_);
  held_.resize(resampled_length(received_, sample_rate_, features_.options().sample_rate) - first_);
}

std::vector<float> LiveFeatures::push(std::span<const float> samples, bool last) {
  hold(samples, last);
  const Analyzer& analyzer = features_.analyzer();
  const Framing& framing = analyzer.framing();
  const int64_t total = first_ + std::ssize(held_);
  const IndexRange frames{next_frame_, last ? framing.frames(total) : framing.settled_frames(total)};
  if (frames.end == frames.begin) return finisher_.push({}, last);

  std::vector<float> raw = analyzer({.samples = held_, .first = first_, .total = total}, frames);
  next_frame_ = frames.end;
  const int64_t kept = framing.samples_of({next_frame_, next_frame_ + 1}, total).begin;
  held_.erase(held_.begin(), held_.begin() + (kept - first_));
  first_ = kept;
  return finisher_.push(std::move(raw), last);
}

double LiveFeatures::future_seconds() const {
  const FeatureOptions& options = features_.options();
  const int samples = features_.analyzer().framing().future_samples() + finisher_.margin() * options.stride_samples();
  return static_cast<double>(samples) / options.sample_rate;
}

}  // namespace ds::data
