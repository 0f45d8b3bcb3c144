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
    : features_(features),
      finisher_(causal_finisher(features)),
      samples_(sample_rate, features.options().sample_rate) {}

std::vector<float> LiveFeatures::push(std::span<const float> samples, bool last) {
  samples_.push(samples, last);
  const Analyzer& analyzer = features_.analyzer();
  const Framing& framing = analyzer.framing();
  const int64_t total = samples_.total();
  const IndexRange frames{next_frame_, last ? framing.frames(total) : framing.settled_frames(total)};
  if (frames.end == frames.begin) return finisher_.push({}, last);

  std::vector<float> raw = analyzer({.samples = samples_.held(), .first = samples_.first(), .total = total}, frames);
  next_frame_ = frames.end;
  samples_.forget_before(framing.samples_of({next_frame_, next_frame_ + 1}, total).begin);
  return finisher_.push(std::move(raw), last);
}

double LiveFeatures::future_seconds() const {
  const FeatureOptions& options = features_.options();
  const int samples = features_.analyzer().framing().future_samples() + finisher_.margin() * options.stride_samples();
  return static_cast<double>(samples) / options.sample_rate;
}

}  // namespace ds::data
