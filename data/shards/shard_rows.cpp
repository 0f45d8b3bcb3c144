#include "data/shards/shard_rows.h"

#include <algorithm>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/sampled_hash.h"

namespace ds::data {

// Speech shrinks by less than ten times, and a run of one byte by a thousand or more.
int64_t block_limit(int64_t stored_bytes) {
  constexpr int64_t kAlwaysAllowed = 64 << 20, kMostRatio = 250;
  return std::clamp(kMostRatio * std::min(stored_bytes, kMostBlockBytes), kAlwaysAllowed, kMostBlockBytes);
}

void probe_member(const AudioSource& recording, const Member& member, ManifestRow& row) try {
  row.stored = {member, probe_audio(recording), sampled_hash(recording)};
} catch (const Error& error) {
  row.note_problem(error);
}

void copy_member(const ManifestRow& probed, ManifestRow& row) {
  row.stored = probed.stored;
  if (!row.problem.empty()) return;
  row.problem = probed.problem;
  row.problem_may_pass = probed.problem_may_pass;
}

std::string member_label(const std::filesystem::path& shard, std::string_view member) {
  if (member.starts_with("./")) member.remove_prefix(2);
  return fmt::format("{}/{}", without_gz(shard).stem().string(), member);
}

ManifestRow row_of_damage(const std::filesystem::path& shard, const Error& error, int64_t recordings_before) {
  ManifestRow row{.id = shard.filename().string()};
  row.note_problem(error);
  row.problem = recordings_before == 0 ? "the whole shard is lost: " + row.problem
                                       : fmt::format("all that follows the first {} of the shard is lost: {}",
                                                     counted(recordings_before, "recording"), row.problem);
  return row;
}

}  // namespace ds::data
