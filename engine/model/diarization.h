#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ds {

struct SpeakerTurn {
  double start = 0, end = 0;  // in seconds
  int32_t speaker = 0;
};

// Who spoke when, as either kind of diarizer tells it.
struct Diarization {
  std::vector<SpeakerTurn> turns;  // by speaker, and then by time
  std::vector<std::string> names;  // by speaker, or none; "" for one who is not known
};

}  // namespace ds
