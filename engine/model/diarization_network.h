#pragma once

#include "engine/model/network.h"

namespace ds {

// The network of every Job::diarization. NetworkOutput::speaker_logits has most_speakers() columns. A target may use
// any bits for its speakers, and is unfit if more than most_speakers() of them talk in it.
class DiarizationNetwork : public Network {
 public:
  virtual int32_t most_speakers() const = 0;
  // Output frame t describes label frame t - label_delay().
  virtual int32_t label_delay() const = 0;
  // If so, it gives NetworkOutput::existence_logits.
  virtual bool counts_speakers() const = 0;
};

// Throws for a recogniser's.
inline const DiarizationNetwork& as_diarizer(const Network& network) {
  const auto* diarizer = dynamic_cast<const DiarizationNetwork*>(&network);
  if (diarizer == nullptr) fail("this model transcribes speech, and cannot tell speakers apart");
  return *diarizer;
}

}  // namespace ds
