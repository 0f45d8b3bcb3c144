// What a manifest's name on the command line stands for: one file or folder, or many shards.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ds::data {

// Something that lists rows, and can be read by itself.
struct Source {
  enum class Kind {
    manifest,     // whatever read_manifest() takes
    webdataset,   // a tar of recordings, each with its text
    nemo,         // a tar of recordings; the companion is its manifest
    nemo_strays,  // a tarred set's manifest, for its rows that are in no shard; the companion is the shards' folder
    shar,         // a tar of recordings; the companion holds their cuts
    parquet,
  };

  Kind kind = Kind::manifest;
  std::filesystem::path path, companion;

  bool is_shard() const { return kind != Kind::manifest; }
  // The file that its rows' lines are lines of.
  const std::filesystem::path& lister() const { return kind == Kind::nemo || kind == Kind::shar ? companion : path; }
};

// `name` is a file, a folder or a pattern. A folder stands for the shards or Hugging Face's metadata files under it,
// unless it has recordings with transcripts of their own. Throws if those are of several splits, such as train and
// test.
std::vector<Source> sources_of(const std::string& name);

}  // namespace ds::data
