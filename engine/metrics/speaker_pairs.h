// The pairing of speakers behind the concatenated minimum-permutation WER, or cpWER (Watanabe and others, 2020).
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/assignment.h"
#include "engine/metrics/error_rate.h"

namespace ds {

// Places among the speakers of each side. One is kUnassigned where the other has no partner.
struct SpeakerPair {
  int32_t reference = kUnassigned, hypothesis = kUnassigned;

  bool operator==(const SpeakerPair&) const = default;
};

// Each text is all that one speaker says in a recording. The pairs have the fewest errors in all, where a speaker with
// no partner is scored against an empty text, and of such pairings the most matches. The reference's speakers come
// first, in their order. Throws if there are over a million pairs to try.
std::vector<SpeakerPair> pair_speakers(std::span<const std::string> references, std::span<const std::string> hypotheses,
                                       ErrorUnit unit);

}  // namespace ds
