#pragma once

#include "data/manifests/manifest.h"

namespace ds::data {

// Every audio file at any depth, in the order of their paths. Its transcript is its line in a NAME.trans.txt beside it
// (LibriSpeech), a text file of its name beside it, or one under txt/ where the audio is under wav/
// (deepspeech.pytorch). With none of those, each cue of a timed transcript beside it is a row.
void read_folder_manifest(const std::filesystem::path& folder, const ManifestOptions& options, const RowSink& sink);

}  // namespace ds::data
