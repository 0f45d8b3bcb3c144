#pragma once

#include <string>
#include <vector>

#include "engine/metrics/der.h"
#include "tools/eval/skipped_rows.h"

namespace ds::cli {

struct RecordingScore {
  SpeakerErrors errors;
  int64_t reference_speakers = 0, hypothesis_speakers = 0;
};

struct DerReport {
  DerOptions options;
  bool chunk_by_chunk = false;
  std::vector<std::pair<std::string, RecordingScore>> recordings;  // in input order
  std::vector<SkippedRow> skipped;                                 // in none of the scores

  SpeakerErrors total() const;
  // The percentage of recordings in which the hypothesis has as many speakers as the reference.
  double speaker_count_accuracy() const;
};

// As a table or as JSON. Throws if no speech was scored.
void print_report(const DerReport& report, bool json);

}  // namespace ds::cli
