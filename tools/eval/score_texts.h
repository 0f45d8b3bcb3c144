#pragma once

#include <string>

#include "engine/infer/evaluate.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// Scores two files of `id text` lines, in the order of the references. A reference with no hypothesis counts as
// deleted, or is an error if `strict`; a hypothesis with no reference is always one.
Evaluation score_texts(const TextFile& reference, const TextFile& hypothesis, bool strict, const Warn& warn);

}  // namespace ds::cli
