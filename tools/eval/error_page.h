#pragma once

#include <string>

#include "tools/eval/report.h"

namespace ds::cli {

// One HTML page that needs no other file, no network and no script. `comparison` may be null.
std::string as_page(const Report& scored, const Analysis& analysis, const Comparison* comparison,
                    const EvalOptions& options);

}  // namespace ds::cli
