// The work between a training command and its first batch, on a manifest of any size.
#pragma once

#include <cstdint>
#include <string>

namespace ds::cli {

// Writes a CSV file with durations under $TMPDIR and gives it to the trainer's own code. Each row has a path of its
// own, which leads through a link to one of a thousand clips of 1 to 15 s, and 12 characters for each second.
// Returns a line of JSON. Indexing reads the manifest, opens each row's audio, and spells and screens its text.
std::string time_indexing(int64_t rows, int threads);

}  // namespace ds::cli
