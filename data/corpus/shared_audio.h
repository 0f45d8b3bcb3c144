// Audio that is both learnt from and judged on, which makes a model look better than it is.
#pragma once

#include <cstdint>
#include <vector>

#include "data/corpus/corpus.h"

namespace ds::data {

// An utterance of each of two corpora.
struct SharedAudio {
  int64_t index = 0, other_index = 0;
};

// For each utterance of `corpus` that has any, in order, one of `other` with the same matrix, or with the same file and
// over half of the shorter one's samples. It opens no file, and so misses copies, and links with another name.
// But a member of a shard is known by its `content`.
std::vector<SharedAudio> find_shared_audio(const Corpus& corpus, const Corpus& other);

}  // namespace ds::data
