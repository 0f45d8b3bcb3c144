// A transcript for the programs that annotate speech: each voice has a tier of utterances, and one of their words.
#pragma once

#include "tools/client/formats.h"

namespace ds::cli {

// In Praat's long text format.
std::string as_textgrid(const dsengine::Transcript& transcript, const Recorded& recording);
std::string as_elan(const dsengine::Transcript& transcript, const Recorded& recording);

}  // namespace ds::cli
