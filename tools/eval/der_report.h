#pragma once

#include <string>
#include <vector>

#include "engine/metrics/der.h"
#include "tools/eval/skipped_rows.h"
#include "tools/eval/turn_chart.h"

namespace ds::cli {

struct RecordingScore {
  SpeakerErrors errors;
  int64_t reference_speakers = 0, hypothesis_speakers = 0;
  std::vector<LanePair> lanes;  // only for --report

  static auto fields(auto& self) {
    return std::tie(self.errors, self.reference_speakers, self.hypothesis_speakers, self.lanes);
  }
};

struct DerReport {
  DerOptions options;
  bool chunk_by_chunk = false;
  std::vector<std::pair<std::string, RecordingScore>> recordings;  // in input order
  std::vector<SkippedRow> skipped;                                 // in none of the scores

  SpeakerErrors total() const;
  // In percent. Throws if no speech was scored.
  double der() const;
  // The percentage of recordings in which the hypothesis has as many speakers as the reference.
  double speaker_count_accuracy() const;
  // "collar 0.25 s on each side, overlap scored"
  std::string rules() const;
};

// As a table or as JSON. Throws if no speech was scored.
void print_report(const DerReport& report, bool json);

}  // namespace ds::cli
