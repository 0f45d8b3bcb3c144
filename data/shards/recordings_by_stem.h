#pragma once

#include <string>
#include <unordered_map>

#include "data/shards/tar_shard.h"

namespace ds::data {

// The recordings of a tar shard whose rows are listed in another file.
class RecordingsByStem {
 public:
  // It does not open the shard unless the options need speech.
  RecordingsByStem(std::filesystem::path shard, const ManifestOptions& options);

  bool has(const std::string& stem) const { return places_.contains(stem); }
  // Gives the row the recording with that stem, or a problem.
  void join(const std::string& stem, ManifestRow& row);
  // Hands over a bad row for any damage, and warns of the recordings that no row has used.
  void finish(const RowSink& sink);

 private:
  std::filesystem::path shard_;
  const ManifestOptions& options_;
  TarContents contents_;
  std::unordered_map<std::string, size_t> places_;
  std::vector<bool> is_used_;
};

}  // namespace ds::data
