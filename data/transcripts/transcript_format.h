// Which format a file of transcripts has.
#pragma once

#include <optional>

#include "data/transcripts/transcript_file.h"

namespace ds::data {

// The given format, or else what the name and most of the lines show. Nothing if each line is words of which the first
// may or may not be an id: only the file that it is scored with can tell. Throws, naming the option, for another doubt.
std::optional<TranscriptFormat> format_of(const TranscriptSource& source);

}  // namespace ds::data
