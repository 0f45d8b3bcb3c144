// Finds the weights of a language model on a validation set.
#pragma once

#include "engine/infer/skip_report.h"
#include "tools/eval/options.h"

namespace ds::cli {

// Every rank calls this. The first prints the result, and writes any --tuned-model unless there is a
// fault_of_score(), which it returns.
std::string tune_lm(Communicator& ranks, Model& model, const data::Corpus& corpus, const EvaluationOptions& evaluation,
                    SkipReport& skips, const EvalOptions& options);

}  // namespace ds::cli
