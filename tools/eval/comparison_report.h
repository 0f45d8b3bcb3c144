// A comparison on the console and in JSON.
#pragma once

#include <string>

#include "tools/eval/comparison.h"
#include "tools/eval/json.h"

namespace ds::cli {

// The top ones, with both hypotheses.
std::string draw_changes(const Comparison& comparison, const Analysis& analysis);
// `name` is the other system's.
std::string draw_comparison(const Comparison& comparison, const ErrorCounts& own, const std::string& name);
Json comparison_as_json(const Comparison& comparison, const Analysis& analysis, const std::string& name);

}  // namespace ds::cli
