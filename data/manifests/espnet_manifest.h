#pragma once

#include "common/text_file.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// ESPnet's data.json. Such files reach gigabytes, so only one utterance is held at a time.
void read_espnet_manifest(TextStream& text, const ManifestOptions& options, const RowSink& sink);

}  // namespace ds::data
