#pragma once

#include "data/manifests/manifest.h"
#include "data/shards/nemo_shard.h"
#include "data/shards/source.h"

namespace ds::data {

// Threads may share it.
class SourceReader {
 public:
  // As read_manifest(). But a shard that is missing or damaged gives the rows that can be had, and then a bad row.
  void read(const Source& source, const RowSink& sink, const ManifestOptions& options);

 private:
  NemoManifests nemo_manifests_;
};

}  // namespace ds::data
