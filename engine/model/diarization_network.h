#pragma once

#include "engine/model/network.h"

namespace ds {

// The network of every Job::diarization. NetworkOutput::frames is [frames, most_speakers()] of logits. A target may use
// any bits for its speakers, and is unfit if more than most_speakers() of them talk in it.
class DiarizationNetwork : public Network {
 public:
  virtual int32_t most_speakers() const = 0;
  // Output frame t describes label frame t - label_delay().
  virtual int32_t label_delay() const = 0;
  // If so, NetworkOutput::encoded is [sequences, most_speakers()]: logits that each column is a speaker at all.
  virtual bool counts_speakers() const = 0;
};

// Throws for a recogniser's.
inline const DiarizationNetwork& as_diarizer(const Network& network) {
  const auto* diarizer = dynamic_cast<const DiarizationNetwork*>(&network);
  if (diarizer == nullptr) fail("this model transcribes speech, and cannot tell speakers apart");
  return *diarizer;
}

}  // namespace ds
