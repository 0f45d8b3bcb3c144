// A transcript for the programs that score one: sclite, meeteval and dsengine-eval.
#pragma once

#include "tools/client/formats.h"

namespace ds::cli {

std::string as_ctm(const dsengine::Transcript& transcript, const Recorded& recording);
std::string as_stm(const dsengine::Transcript& transcript, const Recorded& recording);

// SegLST is one JSON list, which may hold the segments of many recordings.
std::vector<std::string> seglst_segments(const dsengine::Transcript& transcript, const Recorded& recording);
std::string as_seglst(const std::vector<std::string>& segments);

}  // namespace ds::cli
