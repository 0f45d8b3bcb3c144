// An analysis as text for a terminal.
#pragma once

#include <string>

#include "tools/eval/analysis.h"

namespace ds::cli {

// A heading, and the two texts in columns over a line that marks the errors.
std::string draw_alignment(const ScoredUtterance& utterance, const Analysis& analysis);

// The worst utterances, the confusions and the speakers.
std::string draw_details(const Analysis& analysis);

}  // namespace ds::cli
