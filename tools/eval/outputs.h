#pragma once

#include "tools/eval/der_report.h"
#include "tools/eval/report.h"

namespace ds::cli {

// Adds the files that are asked for to the command's outputs.
void add_outputs(const EvalOptions& options);

// Writes --tuned-model, with these among its defaults.
void save_tuned_model(Model& model, Settings tuned, Stream& stream, const EvalOptions& options);

// Prints the table or the JSON, and then writes the files that are asked for, as write_result() does.
void print_report(const Report& report, const EvalOptions& options, bool command_fails = false);
void print_report(const DerReport& report, const EvalOptions& options, bool command_fails = false);

}  // namespace ds::cli
