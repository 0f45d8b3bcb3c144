#pragma once

#include <string>

#include "tools/eval/report.h"

namespace ds::cli {

// The page of a recogniser's errors. `comparison` may be null.
std::string as_page(const Report& scored, const Analysis& analysis, const Comparison* comparison,
                    const EvalOptions& options);

}  // namespace ds::cli
