#pragma once

#include <utility>

#include "data/transcripts/transcript_file.h"

namespace ds::cli {

// The references and the hypotheses. Each helps to tell whether the other's lines start with ids; where that stays in
// doubt, it throws and names the option.
std::pair<data::TranscriptFile, data::TranscriptFile> read_transcripts(const data::TranscriptSource& reference,
                                                                       const data::TranscriptSource& hypothesis,
                                                                       const Warn& warn);

// Hypotheses for references that are known.
data::TranscriptFile read_hypotheses(const data::TranscriptSource& hypothesis, const data::TranscriptFile& references,
                                     const Warn& warn);

}  // namespace ds::cli
