#include "data/features/feature_extractor.h"

#include "data/features/analyzer.h"
#include "data/features/neighbours.h"
#include "data/features/pitch.h"
#include "data/features/scaling.h"

namespace ds::data {

FeatureExtractor::FeatureExtractor(const FeatureOptions& options) : options_(options) {
  if (options.takes_audio()) {
    analyzer_ = std::make_shared<const Analyzer>(options.front_end->analyzer(options));
    if (has_pitch(options)) pitch_ = std::make_shared<const PitchTracker>(options);
  } else if (options.feature_width < 1) {
    fail<UsageError>("--features ready needs --feature-width, the number of columns in each matrix");
  }
  if (options.uses_cmvn() && !options.cmvn.empty() && options.cmvn.width() != raw_width()) {
    fail<UsageError>("the statistics for --normalize {} have {} columns, but the features have {}",
                     settings_of(options).at("normalize"), options.cmvn.width(), raw_width());
  }
}

const Analyzer& FeatureExtractor::analyzer() const {
  if (!analyzer_) fail("--features ready takes feature matrices, and cannot compute them from audio");
  return *analyzer_;
}

int FeatureExtractor::raw_width() const {
  if (!analyzer_) return options_.feature_width;
  return analyzer_->width() + (pitch_ ? kPitchWidth : 0);
}

int FeatureExtractor::unspliced_width() const { return raw_width() * (options_.deltas ? 3 : 1); }

int FeatureExtractor::width() const { return unspliced_width() * (2 * options_.context_size + 1); }

int FeatureExtractor::raw_frames(int64_t length) const {
  return static_cast<int>(analyzer_ ? analyzer_->framing().frames(length) : length);
}

int FeatureExtractor::spliced_frames(int raw_frames) const {
  return (raw_frames + options_.subsampling - 1) / options_.subsampling;
}

int FeatureExtractor::frames(int64_t length) const { return spliced_frames(raw_frames(length)); }

double FeatureExtractor::frame_seconds() const {
  if (!analyzer_) return options_.window_stride * options_.subsampling;
  return static_cast<double>(options_.stride_samples()) * options_.subsampling / options_.sample_rate;
}

std::vector<float> FeatureExtractor::raw(std::span<const float> samples) const {
  const int64_t total = std::ssize(samples);
  const int frames = raw_frames(total);
  std::vector<float> bands = analyzer()({.samples = samples, .total = total}, {.end = frames});
  if (!pitch_) return bands;
  return side_by_side(bands, analyzer().width(), pitch_features((*pitch_)(samples, frames)), kPitchWidth);
}

std::vector<float> FeatureExtractor::normalized(std::vector<float> raw) const {
  if (raw.size() % raw_width() != 0) fail("{} values are not whole frames of {} features", raw.size(), raw_width());
  options_.front_end->scale(options_, raw_width(), [&](const auto& visit) { visit(raw); })(raw);
  if (options_.deltas) return with_deltas(raw, raw_width());
  return raw;
}

std::vector<float> FeatureExtractor::spliced(std::vector<float> normalized) const {
  if (options_.context_size == 0 && options_.subsampling == 1) return normalized;
  const int count = spliced_frames(static_cast<int>(normalized.size() / unspliced_width()));
  return splice(normalized, unspliced_width(),
                {.context = options_.context_size, .step = options_.subsampling, .count = count});
}

std::vector<float> FeatureExtractor::finish(std::vector<float> raw) const {
  return spliced(normalized(std::move(raw)));
}

std::vector<float> FeatureExtractor::operator()(std::span<const float> samples) const { return finish(raw(samples)); }

}  // namespace ds::data
