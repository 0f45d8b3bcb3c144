#pragma once

#include <string>

#include "engine/train/run/observer.h"

namespace ds::report {

// For each speaker a lane of reference turns above one of predicted turns, and under all an axis of seconds.
std::string draw_timelines(const Timelines& timelines);

}  // namespace ds::report
