// NeMo's tarred sets: audio_N.tar, whose rows have the shard_id N in tarred_audio_manifest.json, and perhaps also
// stand alone in sharded_manifests/manifest_N.json.
#pragma once

#include <map>
#include <mutex>

#include "data/manifests/manifest.h"
#include "data/shards/source.h"

namespace ds::data {

// Where a set in that folder has its whole manifest.
std::filesystem::path nemo_manifest_in(const std::filesystem::path& folder);
// The manifest that lists this tar's rows, or an empty path if it is not NeMo's.
std::filesystem::path nemo_manifest_of(const std::filesystem::path& tar);
// None unless the file is a manifest of a tarred set.
std::vector<Source> nemo_shards_of(const std::filesystem::path& manifest);

// Parts each manifest among its shards, once. Threads may share it.
class NemoManifests {
 public:
  struct Line {
    int64_t number = 0;
    std::string text;
  };
  using Lines = std::vector<Line>;
  static constexpr int64_t kNoShard = -1;

  // By shard_id. They are kept until this is destroyed.
  const std::map<int64_t, Lines>& of(const std::filesystem::path& manifest);

 private:
  std::mutex mutex_;
  std::map<std::filesystem::path, std::map<int64_t, Lines>> lines_;
};

void read_nemo_shard(const Source& shard, NemoManifests& manifests, const ManifestOptions& options,
                     const RowSink& sink);
void read_nemo_strays(const Source& strays, NemoManifests& manifests, const RowSink& sink);

}  // namespace ds::data
