#pragma once

#include <optional>
#include <vector>

#include "data/diarization/rttm.h"
#include "tools/eval/der_report.h"
#include "tools/eval/options.h"
#include "tools/eval/text_file.h"

namespace ds::cli {

constexpr std::string_view kWithoutUem = "it is scored from its first turn to its last";

// With a positive `chunk_seconds`, speakers are mapped anew in each chunk of that length.
RecordingScore score_recording(const std::vector<data::Turn>& reference, const std::vector<data::Turn>& hypothesis,
                               std::vector<data::Interval> spans, const EvalOptions& options, double chunk_seconds = 0);

// In the order of the reference. A recording with no hypothesis is all missed, and one with no reference is left out.
// Either earns a warning, or is an error if `strict`, and so does one that the UEM does not list.
DerReport score_rttm(const std::vector<TextFile>& reference, const std::vector<TextFile>& hypothesis,
                     const std::optional<data::Uem>& uem, const EvalOptions& options);

}  // namespace ds::cli
