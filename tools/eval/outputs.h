#pragma once

#include "tools/eval/report.h"

namespace ds::cli {

// Before the work: throws if a file that is asked for cannot be written, or would replace an input.
void check_outputs(const EvalOptions& options);

// Prints the table or the JSON, and then writes the files that are asked for.
void print_report(const Report& report, const EvalOptions& options);

}  // namespace ds::cli
