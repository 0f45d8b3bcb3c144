// Opens the files that the rows of a manifest name, to learn their sizes and what is wrong with them.
#pragma once

#include <span>

#include "data/audio/audio_file.h"
#include "data/manifests/corpus.h"
#include "data/manifests/manifest.h"

namespace ds::data {

struct ProbedRow {
  ManifestRow row;              // with its text normalised, and its first problem
  std::string audio, features;  // resolved
  AudioInfo info;
  std::optional<Segment> segment;
  MatrixSize size;
};

void probe_rows(std::span<ProbedRow> rows, const std::filesystem::path& manifest_folder, const CorpusOptions& options);

}  // namespace ds::data
