// Which words of a recording's hypothesis are scored against which part of its reference.
#pragma once

#include <string>
#include <vector>

#include "data/transcripts/transcript_file.h"
#include "tools/eval/options.h"

namespace ds::cli {

using Parts = std::vector<const data::TranscriptLine*>;

// What a file holds under one id, in its order.
struct RecordingText {
  const data::TranscriptFile* file = nullptr;
  Parts parts;
};

struct TextPair {
  std::string id, speaker, reference, hypothesis;
  int64_t line = 0;  // of the reference
};

// Parts with no times keep their order.
Parts in_order_of_time(Parts parts);
std::string joined_text(const Parts& parts);

// Without what was heard in ignored segments alone, unless those are to be scored.
Parts hypothesis_to_score(const RecordingText& said, const RecordingText& heard, const EvalOptions& options);

// An utterance for each STM segment, if the hypothesis has words with times or the same segments. Otherwise one for
// each channel, if both sides name channels, or else one in all. `heard` may have no parts.
std::vector<TextPair> pair_parts(const std::string& id, const RecordingText& said, const RecordingText& heard,
                                 const EvalOptions& options, const Warn& warn);

}  // namespace ds::cli
