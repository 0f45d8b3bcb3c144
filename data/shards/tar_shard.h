// One pass through a tar archive of recordings.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/tar_reader.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// The members of a shard, without hidden ones, up to the limits. Everything throws for damage.
class TarShard {
 public:
  explicit TarShard(const std::filesystem::path& path);

  std::optional<TarReader::Member> next();
  std::string read(const TarReader::Member& member) { return reader_.read(member); }
  bool is_gzipped() const { return reader_.is_gzipped(); }

 private:
  int64_t file_bytes_;
  TarReader reader_;
  int64_t members_ = 0;
  uint64_t end_of_members_ = 0;
};

struct TarContents {
  // In order. Each has its member's name as its `audio`, and its `stored` or its problem.
  std::vector<ManifestRow> recordings;
  std::optional<ManifestRow> damage;
};

using OtherMember = std::function<void(TarShard&, const TarReader::Member&)>;

// Recordings are only named unless it `probes`. `take_other`, which may be empty, sees the other members.
TarContents read_tar_shard(const std::filesystem::path& path, bool probes, const OtherMember& take_other = nullptr);

// The bytes of every recording of a gzipped shard. At damage it throws, having added those before it.
void unpack_tar_shard(const std::filesystem::path& path, std::vector<std::string>& recordings);

}  // namespace ds::data
