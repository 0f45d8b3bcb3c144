#pragma once

#include <vector>

#include "data/text/subtitles.h"
#include "data/timed/timed_text.h"

namespace ds::data {

// What subtitles say was spoken, and by whom, in their order.
TimedText speech_of_captions(const std::vector<Subtitle>& subtitles);

}  // namespace ds::data
