// Transcripts in CSV or TSV: under a header that names the columns, or as rows of an id and a text.
#pragma once

#include "data/transcripts/transcript_file.h"

namespace ds::data {

// Whether a line near the top names two known columns, or the first may name two between a tab.
bool has_table_header(const TranscriptSource& source);
// Whether these are usual names for a column of ids and one of texts.
bool is_usual_header(std::string_view id, std::string_view text);

TranscriptFile parse_transcript_table(const TranscriptSource& source, const Warn& warn);

}  // namespace ds::data
