#pragma once

#include "data/manifests/manifest.h"
#include "data/shards/source.h"

namespace ds::data {

// A shard of lhotse's Shar. Each supervision of each cut is a row, and the cut's recording has the cut's id as its
// stem.
void read_shar_shard(const Source& shard, const ManifestOptions& options, const RowSink& sink);

}  // namespace ds::data
