// SegLST, the format of meeteval and the CHiME challenges: a JSON list of segments, each with "session_id" and "words",
// and usually "speaker", "start_time" and "end_time".
#pragma once

#include "data/transcripts/transcript_file.h"

namespace ds::data {

bool looks_like_seglst(std::string_view text);

// Also reads a segment on each line, with no list around them. Throws, naming the line, for a malformed segment, or if
// only some have times.
TranscriptFile parse_seglst(const TranscriptSource& source);

}  // namespace ds::data
