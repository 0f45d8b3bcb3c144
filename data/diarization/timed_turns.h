#pragma once

#include <string_view>
#include <vector>

#include "common/error.h"
#include "data/diarization/turns.h"
#include "data/timed/timed_text.h"

namespace ds::data {

// Who spoke when, by the tiers or voice tags of a timed transcript.
struct TimedTurns {
  std::vector<Turn> turns;
  // If some cues cannot be used: all other time up to the last turn's end, so that their speech is not taken for
  // silence.
  std::vector<Interval> spans;
};

// `warn`, if there is one, hears of each cue that is left out. Throws if no cue has a speaker.
TimedTurns turns_of_cues(std::string_view name, const TimedText& text, const Warn& warn);

}  // namespace ds::data
