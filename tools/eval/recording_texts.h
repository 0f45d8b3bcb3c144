// What the WER and the cpWER of files share: finding each recording on both sides, and reading its reference.
#pragma once

#include "tools/eval/id_index.h"
#include "tools/eval/pair_parts.h"

namespace ds::cli {

using RecordingTexts = std::vector<RecordingText>;

// In order of first mention. They refer to the file.
RecordingTexts recordings_in(const data::TranscriptFile& file);
IdIndex index_of_ids(const RecordingTexts& recordings);

// The hypothesis of each reference; it has no file and no parts where there is none. Throws for a hypothesis that has
// no reference.
RecordingTexts matched_by_id(const RecordingTexts& references, const std::string& references_name,
                             const RecordingTexts& hypotheses);
// Warns that a reference has no hypothesis, or throws with --strict.
void note_unheard(const RecordingText& reference, const std::string& hypotheses_name, const EvalOptions& options,
                  const Warn& warn);

// The rules see one line at a time.
std::string scored_lines(std::string_view text, const data::TextRules& rules);
// The same, but in trn and STM with the alternatives that suit the hypothesis best.
std::string scored_reference(const TextPair& pair, const std::string& hypothesis, const data::TranscriptFile& file,
                             const data::TextRules& rules, const Warn& warn);

}  // namespace ds::cli
