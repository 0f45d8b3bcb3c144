// The diarization error rate, as NIST's md-eval (version 22) defines it.
#pragma once

#include <map>
#include <span>
#include <string>

#include "common/options.h"
#include "data/diarization/turns.h"

namespace ds {

struct DerOptions {
  double collar = 0.25;
  bool score_overlap = true;

  void describe(OptionList& list);
};

// In seconds of speaker time: a second in which two people talk counts twice.
struct SpeakerErrors {
  double speech = 0;  // of the reference, where it is scored
  double miss = 0, false_alarm = 0, confusion = 0;

  SpeakerErrors& operator+=(const SpeakerErrors& other);
  double total() const { return miss + false_alarm + confusion; }
  // Of `speech`, and NaN if there is none.
  double percent(double seconds) const;
};

// The reference speaker that each hypothesis speaker stands for, if any: one to one, with the most time in common
// inside `spans`. This and count_speaker_errors() throw if there are over a million pairs of speakers.
std::map<std::string, std::string> map_speakers(std::span<const data::Turn> reference,
                                                std::span<const data::Turn> hypothesis,
                                                std::span<const data::Interval> spans);

// For one recording. Speakers are mapped before collars and overlap are taken out of `spans`.
SpeakerErrors count_speaker_errors(std::span<const data::Turn> reference, std::span<const data::Turn> hypothesis,
                                   std::span<const data::Interval> spans, const DerOptions& options);

}  // namespace ds
