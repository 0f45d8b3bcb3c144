#pragma once

#include <optional>
#include <vector>

#include "data/diarization/conversations.h"
#include "tools/eval/der_report.h"
#include "tools/eval/options.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

// In the order of the reference. A recording with no hypothesis is all missed, and one with no reference is left out.
// Either earns a warning, or is an error if `strict`, and so does one that the UEM does not list.
DerReport score_rttm(const std::vector<TextFile>& reference, const std::vector<TextFile>& hypothesis,
                     const std::optional<data::Uem>& uem, const EvalOptions& options);

// Diarizes whole recordings, one on each rank at a time. Every rank calls this, and the first prints the report.
// Returns its fault_of_score().
std::string score_diarizer(Communicator& ranks, const Model& model, const data::Conversations& conversations,
                           const EvalOptions& options);

}  // namespace ds::cli
