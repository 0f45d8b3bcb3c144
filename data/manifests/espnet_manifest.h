#pragma once

#include <streambuf>
#include <string_view>

#include "data/manifests/manifest.h"

namespace ds::data {

// ESPnet's data.json. Such files reach gigabytes, so only one utterance is held at a time. `name` is for messages.
void read_espnet_manifest(std::string_view name, std::streambuf& json_text, const ManifestOptions& options,
                          const RowSink& sink);

}  // namespace ds::data
