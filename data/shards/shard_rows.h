// What the readers of all shards do to make a row.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "data/manifests/manifest.h"

namespace ds::data {

// A compressed block is held whole in memory while its recordings are in use.
constexpr int64_t kMostBlockBytes = int64_t{4} << 30;

// The most that a block which takes so many bytes in its file may unpack to.
int64_t block_limit(int64_t stored_bytes);

// Gives the row its `stored`, or its problem.
void probe_member(const AudioSource& recording, const Member& member, ManifestRow& row);
// Gives the row what probe_member() has found for another.
void copy_member(const ManifestRow& probed, ManifestRow& row);

// For ManifestRow::audio, from which a row takes its id: the member's stem, after its shard's where stems repeat.
std::string member_label(const std::filesystem::path& shard, std::string_view member);

// Stands for all that was lost from the point of the `error` on.
ManifestRow row_of_damage(const std::filesystem::path& shard, const Error& error, int64_t recordings_before);

}  // namespace ds::data
