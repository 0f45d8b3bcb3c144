#pragma once

#include "data/manifests/manifest.h"
#include "data/text/text_file.h"

namespace ds::data {

// ESPnet's data.json. Such files reach gigabytes, so only one utterance is held at a time.
void read_espnet_manifest(TextStream& text, const ManifestOptions& options, const RowSink& sink);

}  // namespace ds::data
