#pragma once

#include "data/manifests/manifest.h"

namespace ds::data {

// Members whose names agree up to the first dot are a sample: a recording, and its text as .txt or in .json.
void read_webdataset_shard(const std::filesystem::path& path, const ManifestOptions& options, const RowSink& sink);

}  // namespace ds::data
