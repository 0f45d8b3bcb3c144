// The work between a training command and its first batch, on a manifest of any size.
#pragma once

#include <cstdint>

namespace ds::cli {

struct IndexingTimes {
  int64_t rows = 0, batches = 0;
  double hours = 0;
  double index_seconds = 0;  // reading the manifest, opening each row's audio, and spelling and screening its text
  double plan_seconds = 0;   // the batches of a shuffled epoch
};

// Writes a CSV file with durations under $TMPDIR and gives it to the trainer's own code. Each row has a path of its
// own, which leads through a link to one of a thousand clips of 1 to 15 s, and 12 characters for each second.
IndexingTimes time_indexing(int64_t rows, int threads);

}  // namespace ds::cli
