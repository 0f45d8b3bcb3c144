#include "data/simulation/mixed_chunks.h"

namespace ds::data {

MixedChunks::MixedChunks(std::shared_ptr<const Mixer> mixer, Voices voices, FeatureExtractor features,
                         const Options& settings)
    : Chunks(std::move(features)), mixer_(std::move(mixer)), voices_(std::move(voices)), settings_(settings) {
  mixer_->require_enough(voices_);
  for (int64_t number = 1; number <= settings.count; ++number) {
    const std::string id = fmt::format("mixture {}", number);
    items_.add({.id = id, .manifest = "simulation", .line = number, .samples = settings.frames * frame_samples()});
  }
}

Chunks::Chunk MixedChunks::read(const Utterance& item, RandomKey epoch) const {
  Mixture mixture = mixer_->mix(voices_, settings_.fixed.value_or(epoch) / item.position);
  Chunk chunk{.samples = std::move(mixture.samples),
              .masks = masks_of(mixture.turns, options(), 0, features_.frames(item.samples))};
  chunk.samples.resize(item.samples);
  settings_.skips.require_within("the voices", voices_.unusable(), voices_.corpus().rows());
  for (const Skipped& source : mixture.unusable) {
    if (settings_.skips.strict) throw Error(source.message());
    chunk.warnings.push_back("skipped " + source.message());
  }
  return chunk;
}

}  // namespace ds::data
