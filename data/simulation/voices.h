#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds::data {

// A decoded utterance of one speaker.
struct Clip {
  std::vector<float> samples;
  int frame_samples = 0;
  std::vector<bool> speech;    // for each frame
  int64_t first = 0, end = 0;  // the frames from the first of speech to the last
  std::string problem;         // why it cannot be used; it then holds nothing else
};

// The speakers that mixtures are made of. Threads may share it.
class Voices {
 public:
  struct Speaker {
    std::string name;                 // unique, and one field
    std::vector<int64_t> utterances;  // indices into corpus()
  };

  // Speakers of different manifests are different, and an utterance with no speaker has one of its own. Decoded clips
  // are kept while they fit in `cache_bytes`.
  Voices(Corpus utterances, int64_t cache_bytes, const Warn& warn);

  const Corpus& corpus() const;
  const std::vector<Speaker>& speakers() const { return speakers_; }
  std::shared_ptr<const Clip> clip(int64_t utterance) const;
  // A hash of the utterances and of who speaks them.
  uint64_t fingerprint() const;
  // The bytes that it will yet keep.
  int64_t cache_growth() const;

  // How many utterances have turned out to be unusable so far, of all that were held out or not.
  int64_t unusable() const;

  // Removes about that fraction of the speakers and returns them. Those who share a recording stay together, so the
  // corpus needs its contents hashed. Unless both parts can have `least`, it throws, or for a default returns none.
  Voices hold_out(const HoldOut& how, int least);

 private:
  class Store;

  // Moves about `wanted` speakers to the end, and returns how many.
  int64_t put_last(int64_t wanted, RandomKey key);
  // Does nothing, and returns false, unless `order` has each speaker's index once.
  bool put_in_order(const std::vector<int64_t>& order);

  std::shared_ptr<Store> store_;
  std::vector<Speaker> speakers_;
};

// The utterances to make Voices of. Throws, ending with the `advice`, for a manifest of conversations: one that comes
// with RTTM, or in which segments of different speakers overlap.
Corpus read_single_voices(const std::vector<std::string>& manifests, int sample_rate, int threads,
                          std::string_view advice, const Warn& warn, const Pipes* pipes = nullptr);

}  // namespace ds::data
