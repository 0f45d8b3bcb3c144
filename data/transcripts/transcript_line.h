// What one line of a file of transcripts holds in each format. Lines are normalised, and not blank.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "data/transcripts/transcript_file.h"

namespace ds::data {

// Each whole in its `text`. Throws, naming the line, for bytes that are not UTF-8.
std::vector<TranscriptLine> unparsed_lines(const TranscriptSource& source);

bool is_sclite_comment(std::string_view line);
// Whether a first field is no ordinary word: it has a digit, or a sign such as _ or / inside it, or is an audio file.
bool looks_like_id(std::string_view field);
std::string_view trn_speaker_of(std::string_view id);

TranscriptLine parse_kaldi_line(std::string_view line);
// Each gives nothing for a line that does not fit.
std::optional<TranscriptLine> parse_trn_line(std::string_view line);
std::optional<TranscriptLine> parse_stm_line(std::string_view line);
std::optional<TranscriptLine> parse_ctm_line(std::string_view line);

// Takes "Speaker 1:", "Channel 0:" or "Channel 0, speaker 1:" off the text, if it starts with one.
void take_turn_label(TranscriptLine& transcript);

}  // namespace ds::data
