#include "data/batching/batch.h"

#include <algorithm>

#include "common/profile.h"
#include "data/batching/front_end.h"

namespace ds::data {
namespace {

// Null if the utterance is to be left as it is.
const Augmenter* augmenter_for(const BatchSource& source, const Utterance& utterance) {
  return is_finished(utterance, source.features) ? nullptr : source.augmenter;
}

// Whether its samples are augmented, so that its raw features differ from epoch to epoch.
bool starts_from_samples(const BatchSource& source, const Utterance& utterance) {
  return !utterance.is_ready() && source.augmenter != nullptr && source.augmenter->changes_samples();
}

// The part of loading that is the same in every epoch: samples, raw features or a finished matrix.
FeatureCache::Entry read_input(const BatchSource& source, const Utterance& utterance) {
  if (utterance.is_ready()) return {read_ready_features(utterance)};
  std::vector<float> samples = read_samples(utterance, source.corpus.sample_rate());
  const bool is_silent = std::all_of(samples.begin(), samples.end(), [](float sample) { return sample == 0; });
  return {starts_from_samples(source, utterance) ? std::move(samples) : source.features.raw(samples), is_silent};
}

FeatureCache::Entry input_of(const BatchSource& source, int64_t index) {
  if (const auto kept = source.cache != nullptr ? source.cache->find(index) : nullptr) return *kept;
  FeatureCache::Entry input = read_input(source, source.corpus[index]);
  if (source.cache != nullptr) source.cache->offer(index, input);
  return input;
}

std::vector<float> features_of(const BatchSource& source, int64_t index, std::vector<float> input, double speed) {
  const Utterance& utterance = source.corpus[index];
  if (is_finished(utterance, source.features)) return input;
  if (!source.augmenter) return source.features.finish(std::move(input));
  if (starts_from_samples(source, utterance)) return (*source.augmenter)(std::move(input), speed, source.key / index);
  return source.augmenter->finish(std::move(input), speed, source.key / index);
}

// Throws before it adds anything to the batch.
void add_utterance(const BatchSource& source, int64_t index, Batch& batch) {
  const Utterance& utterance = source.corpus[index];
  if (const std::string reason = why_unreadable(utterance, source.features); !reason.empty()) throw Error(reason);
  auto [input, is_silent] = input_of(source, index);
  if (const std::string reason = is_silent ? utterance.why_not_silent() : ""; !reason.empty()) throw Error(reason);

  const std::vector<int> target = source.labels ? target_of(utterance, *source.labels) : std::vector<int>();
  const auto objection = [&](int frames) {
    if (frames == 0) return std::string("the clip is shorter than one frame");
    return source.fits ? source.fits(frames, target) : std::string();
  };
  if (const std::string reason = objection(frames_of(utterance, source.features)); !reason.empty()) throw Error(reason);

  const Augmenter* augmenter = augmenter_for(source, utterance);
  const double speed = augmenter ? augmenter->draw_speed(source.key / index) : 1;
  const bool still_fits = !augmenter || objection(augmenter->frames(length_of(utterance), speed)).empty();
  const std::vector<float> features = features_of(source, index, std::move(input), still_fits ? speed : 1);

  if (!still_fits) batch.speed_unchanged.push_back(index);
  batch.indices.push_back(index);
  batch.frames.push_back(static_cast<int>(features.size() / source.features.width()));
  batch.features.insert(batch.features.end(), features.begin(), features.end());
  if (source.labels) batch.add_target(target);
  batch.audio_seconds += static_cast<double>(utterance.samples) / source.corpus.sample_rate();
  if (is_silent)
    batch.warnings.push_back(fmt::format("{} is digital silence: every sample is zero", utterance.where()));
}

}  // namespace

Batch load_batch(const BatchSource& source, std::span<const int64_t> indices) {
  const profile::Span span("assemble a batch");
  const FeatureOptions& options = source.features.options();
  if (source.corpus.sample_rate() != options.sample_rate) {
    fail("load_batch: the corpus was read for {} Hz, but the features need {} Hz", source.corpus.sample_rate(),
         options.sample_rate);
  }
  int64_t frames = 0;
  for (const int64_t index : indices) {
    const Utterance& utterance = source.corpus[index];
    const Augmenter* augmenter = augmenter_for(source, utterance);
    frames += augmenter ? augmenter->frames(length_of(utterance), augmenter->draw_speed(source.key / index))
                        : frames_of(utterance, source.features);
  }
  Batch batch;
  batch.features.reserve(frames * source.features.width());
  for (const int64_t index : indices) {
    try {
      add_utterance(source, index, batch);
    } catch (const Error& error) {
      batch.failed.push_back({source.corpus[index], error.what()});
    }
  }
  return batch;
}

Batch BatchSource::operator()(std::span<const int64_t> indices) const { return load_batch(*this, indices); }

}  // namespace ds::data
