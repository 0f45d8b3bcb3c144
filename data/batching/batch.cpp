#include "data/batching/batch.h"

#include <algorithm>

#include "data/batching/front_end.h"

namespace ds::data {
namespace {

// Null if the utterance is to be left as it is.
const Augmenter* augmenter_for(const BatchSource& source, const Utterance& utterance) {
  return is_finished(utterance, source.features) ? nullptr : source.augmenter;
}

// `input` is the utterance's samples or its matrix.
std::vector<float> features_of(const BatchSource& source, int64_t index, std::vector<float> input, double speed) {
  const Utterance& utterance = source.corpus[index];
  if (is_finished(utterance, source.features)) return input;
  if (!source.augmenter)
    return utterance.is_ready() ? source.features.finish(std::move(input)) : source.features(input);
  if (utterance.is_ready()) return source.augmenter->finish(std::move(input), speed, source.key / index);
  return (*source.augmenter)(std::move(input), speed, source.key / index);
}

// Throws before it adds anything to the batch.
void add_utterance(const BatchSource& source, int64_t index, Batch& batch) {
  const Utterance& utterance = source.corpus[index];
  if (const std::string reason = why_unreadable(utterance, source.features); !reason.empty()) throw Error(reason);
  const int sample_rate = source.corpus.sample_rate();
  std::vector<float> input =
      utterance.is_ready() ? read_ready_features(utterance) : read_samples(utterance, sample_rate);
  const bool is_silent =
      !utterance.is_ready() && std::all_of(input.begin(), input.end(), [](float sample) { return sample == 0; });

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
  batch.audio_seconds += static_cast<double>(utterance.samples) / sample_rate;
  if (is_silent)
    batch.warnings.push_back(fmt::format("{} is digital silence: every sample is zero", utterance.where()));
}

}  // namespace

Batch load_batch(const BatchSource& source, std::span<const int64_t> indices) {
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
