#pragma once

#include "tools/eval/report.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// Scores two files of transcripts, and any file to compare with, in the order of the references. A reference with no
// hypothesis counts as deleted, or is an error with --strict; a hypothesis with no reference is always one.
Report score_texts(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options, const Warn& warn);

// The same for the file to compare with, against the usable rows of the test manifests. It may also have those that
// were skipped or not chosen.
Evaluation score_compared_file(const data::Corpus& corpus, const data::TextRules& rules, const EvalOptions& options,
                               const Warn& warn);

}  // namespace ds::cli
