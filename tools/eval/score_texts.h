#pragma once

#include <string>

#include "engine/infer/evaluate.h"

namespace ds::cli {

// Scores two files of `id text` lines, in the order of the references. A reference with no hypothesis counts as
// deleted, or is an error if `strict`; a hypothesis with no reference is always one.
Evaluation score_texts(const std::string& reference_path, const std::string& hypothesis_path, bool strict,
                       const Warn& warn);

}  // namespace ds::cli
