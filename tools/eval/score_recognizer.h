#pragma once

#include "tools/eval/options.h"
#include "tools/eval/report.h"

namespace ds::cli {

void print_report(const Report& report, const EvalOptions& options);

// Every rank calls this, and the first prints the report.
void score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus, const EvalOptions& options);

}  // namespace ds::cli
