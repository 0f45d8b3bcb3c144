#pragma once

#include "tools/eval/options.h"

namespace ds::cli {

// Every rank calls this, and the first prints the report. Returns its fault_of_score().
std::string score_recognizer(Communicator& ranks, Model& model, const data::Corpus& corpus, const EvalOptions& options);

}  // namespace ds::cli
