#pragma once

#include "data/diarization/conversations.h"
#include "tools/eval/options.h"

namespace ds::cli {

// Diarizes whole recordings, one on each rank at a time. Every rank calls this, and the first prints the report, or
// that of --tune-threshold. Returns its fault_of_score().
std::string score_diarizer(Communicator& ranks, Model& model, const data::Conversations& conversations,
                           const EvalOptions& options);

}  // namespace ds::cli
