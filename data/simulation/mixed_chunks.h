#pragma once

#include <memory>
#include <optional>

#include "data/corpus/skip_limit.h"
#include "data/diarization/chunks.h"
#include "data/simulation/mixer.h"

namespace ds::data {

// Chunks that are mixed as they are loaded, each a pure function of the epoch's key and its index.
class MixedChunks final : public Chunks {
 public:
  struct Options {
    int64_t count = 0;
    int frames = 0;                  // the mixer's seconds must come to as many
    std::optional<RandomKey> fixed;  // takes the place of every epoch's key
    SkipLimit skips;                 // past it, an unusable utterance fails its mixture
  };

  MixedChunks(std::shared_ptr<const Mixer> mixer, Voices voices, FeatureExtractor features, const Options& settings);

 private:
  Chunk read(const Utterance& item, RandomKey epoch) const override;

  std::shared_ptr<const Mixer> mixer_;
  Voices voices_;
  Options settings_;
};

}  // namespace ds::data
