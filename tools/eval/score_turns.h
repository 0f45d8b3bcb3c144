#pragma once

#include "data/diarization/conversations.h"
#include "tools/eval/der_report.h"
#include "tools/eval/options.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// In the order of the reference. A recording with no hypothesis is all missed, and one with no reference is left out.
// Either earns a warning, or is an error if `strict`.
DerReport score_rttm(const TextFile& reference, const TextFile& hypothesis, const EvalOptions& options);

// Diarizes whole recordings, one on each rank at a time. Every rank calls this, and the first prints the report.
void score_diarizer(Communicator& ranks, const Model& model, const data::Conversations& conversations,
                    const EvalOptions& options);

}  // namespace ds::cli
