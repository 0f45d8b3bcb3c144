#pragma once

#include <vector>

#include "tools/eval/report.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// The cpWER of files of STM or SegLST, in the order of the references. An utterance of the report is all that a pair of
// speakers says in a recording. Recordings that one side lacks are treated as score_texts() treats ids.
Report score_by_speaker(const std::vector<TextFile>& references, const std::vector<TextFile>& hypotheses,
                        const EvalOptions& options, const Warn& warn);

}  // namespace ds::cli
