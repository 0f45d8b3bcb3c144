#pragma once

#include "tools/eval/options.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// Scores two files of transcripts, in the order of the references. A reference with no hypothesis counts as deleted, or
// is an error with --strict; a hypothesis with no reference is always one.
Evaluation score_texts(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options,
                       const Warn& warn);

}  // namespace ds::cli
