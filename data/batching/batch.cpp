#include "data/batching/batch.h"

#include <algorithm>

#include "data/audio/audio_file.h"

namespace ds::data {
namespace {

// Throws before it adds anything to the batch.
void add_utterance(const BatchSource& source, int64_t index, Batch& batch) {
  const Utterance& utterance = source.corpus[index];
  const int sample_rate = source.features.options().sample_rate;
  std::vector<float> samples = read_audio(utterance.audio, sample_rate);
  const int64_t length = std::ssize(samples);
  if (length != utterance.samples) {
    fail("{} has changed since the manifest was read: it had {} samples and has {}", utterance.audio, utterance.samples,
         length);
  }
  const bool is_silent = std::all_of(samples.begin(), samples.end(), [](float sample) { return sample == 0; });

  const std::vector<int> target = source.labels ? target_of(utterance, *source.labels) : std::vector<int>();
  const auto objection = [&](int frames) { return source.fits ? source.fits(frames, target) : std::string(); };
  if (const std::string reason = objection(source.features.frames(length)); !reason.empty()) throw Error(reason);

  std::vector<float> features;
  if (source.augmenter) {
    const RandomKey key = source.key / index;
    const double speed = source.augmenter->draw_speed(key);
    const bool still_fits = objection(source.augmenter->frames(length, speed)).empty();
    features = (*source.augmenter)(std::move(samples), still_fits ? speed : 1, key);
    if (!still_fits) batch.speed_unchanged.push_back(index);
  } else {
    features = source.features(samples);
  }

  batch.indices.push_back(index);
  batch.frames.push_back(static_cast<int>(features.size() / source.features.width()));
  batch.features.insert(batch.features.end(), features.begin(), features.end());
  if (source.labels) batch.add_target(target);
  batch.audio_seconds += static_cast<double>(length) / sample_rate;
  if (is_silent)
    batch.warnings.push_back(fmt::format("{} is digital silence: every sample is zero", utterance.where()));
}

}  // namespace

Batch load_batch(const BatchSource& source, std::span<const int64_t> indices) {
  if (source.corpus.sample_rate() != source.features.options().sample_rate) {
    fail("load_batch: the corpus was read for {} Hz, but the features need {} Hz", source.corpus.sample_rate(),
         source.features.options().sample_rate);
  }
  int64_t frames = 0;
  for (const int64_t index : indices) {
    const int64_t samples = source.corpus[index].samples;
    frames += source.augmenter ? source.augmenter->frames(samples, source.augmenter->draw_speed(source.key / index))
                               : source.features.frames(samples);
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
