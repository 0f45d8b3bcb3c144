#include "data/shards/source_reader.h"

#include "data/shards/parquet_shard.h"
#include "data/shards/shar_shard.h"
#include "data/shards/webdataset_shard.h"

namespace ds::data {

void SourceReader::read(const Source& source, const RowSink& sink, const ManifestOptions& options) {
  switch (source.kind) {
    case Source::Kind::manifest: return read_manifest(source.path, sink, options);
    case Source::Kind::webdataset: return read_webdataset_shard(source.path, options, sink);
    case Source::Kind::nemo: return read_nemo_shard(source, nemo_manifests_, options, sink);
    case Source::Kind::nemo_strays: return read_nemo_strays(source, nemo_manifests_, sink);
    case Source::Kind::shar: return read_shar_shard(source, options, sink);
    case Source::Kind::parquet: return read_parquet_shard(source.path, options, sink);
  }
}

}  // namespace ds::data
