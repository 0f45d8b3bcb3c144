// Hugging Face's Parquet: a table whose columns are named as a manifest's, with each recording's bytes or its path.
#pragma once

#include "data/manifests/manifest.h"

namespace ds::data {

void read_parquet_shard(const std::filesystem::path& path, const ManifestOptions& options, const RowSink& sink);

// The bytes of every row's recording in a row group. At damage it throws, having added those before it.
void unpack_row_group(const std::filesystem::path& path, int group, std::vector<std::string>& recordings);

}  // namespace ds::data
