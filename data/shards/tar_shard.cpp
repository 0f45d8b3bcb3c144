#include "data/shards/tar_shard.h"

#include "common/file.h"
#include "common/strings.h"
#include "data/audio/folder.h"
#include "data/shards/shard_rows.h"

namespace ds::data {
namespace {

constexpr int64_t kMostMembers = 2'000'000, kLongestMemberName = 4096;

int64_t size_of_shard(const std::filesystem::path& path) {
  if (std::error_code absent; !std::filesystem::exists(path, absent)) fail("it does not exist");
  if (is_device_or_pipe(path)) fail("it is not a regular file");
  return static_cast<int64_t>(File::open(path).size());
}

// Such as the ._a.wav that macOS adds for each a.wav.
bool is_hidden(const std::string& name) { return name.substr(name.rfind('/') + 1).starts_with('.'); }

// A short member is read whole, so that the shard is read in one sweep.
ManifestRow probed_recording(const std::filesystem::path& path, TarShard& shard, const TarReader::Member& member,
                             int64_t number) {
  constexpr int64_t kMostReadWhole = 16 << 20;
  ManifestRow row{.audio = member.name};
  const auto size = static_cast<int64_t>(member.size);
  if (shard.is_gzipped()) {
    probe_member(AudioSource::of_bytes(member.name, shard.read(member)), {Member::Kind::gzipped, 0, number, size}, row);
  } else if (!member.offset) {
    row.problem = fmt::format("{} is stored as a sparse file; make the shard again without --sparse", member.name);
  } else if (const Member place{.offset = static_cast<int64_t>(*member.offset), .bytes = size}; size > kMostReadWhole) {
    probe_member(AudioSource::of_range(path, {place.offset, size}).called(member.name), place, row);
  } else {
    probe_member(AudioSource::of_bytes(member.name, shard.read(member)), place, row);
  }
  return row;
}

}  // namespace

TarShard::TarShard(const std::filesystem::path& path) : file_bytes_(size_of_shard(path)), reader_(path) {}

std::optional<TarReader::Member> TarShard::next() {
  constexpr uint64_t kTarBlock = 512;
  while (std::optional<TarReader::Member> member = reader_.next()) {
    if (++members_ > kMostMembers) fail("it has over {}, which is the limit", counted(kMostMembers, "member"));
    if (std::ssize(member->name) > kLongestMemberName)
      fail("a member's name is longer than the limit of {} bytes", kLongestMemberName);
    end_of_members_ = reader_.unpacked_bytes() + member->size;
    if (is_gzipped() && end_of_members_ > static_cast<uint64_t>(block_limit(file_bytes_)))
      fail("it unpacks to over {} MiB, the limit for its size; if it is sound, gunzip it",
           block_limit(file_bytes_) >> 20);
    if (member->offset && end_of_members_ > static_cast<uint64_t>(file_bytes_))
      fail("it is cut short, inside {:.200}", member->name);
    if (!member->offset && !is_gzipped()) end_of_members_ = 0;  // a sparse file takes less than its size
    if (!is_hidden(member->name)) return member;
  }
  // The library takes a file that is cut between two members for a whole one.
  if (!is_gzipped() && end_of_members_ + kTarBlock > static_cast<uint64_t>(file_bytes_))
    fail("it is cut short: the mark of its end is missing");
  return std::nullopt;
}

TarContents read_tar_shard(const std::filesystem::path& path, bool probes, const OtherMember& take_other) {
  TarContents contents;
  std::vector<ManifestRow>& recordings = contents.recordings;
  try {
    TarShard shard(path);
    while (const std::optional<TarReader::Member> member = shard.next()) {
      if (!names_audio(member->name)) {
        if (take_other) take_other(shard, *member);
      } else {
        recordings.push_back(probes ? probed_recording(path, shard, *member, std::ssize(recordings))
                                    : ManifestRow{.audio = member->name});
      }
    }
  } catch (const Error& error) {
    contents.damage = row_of_damage(path, error, std::ssize(recordings));
  }
  return contents;
}

void unpack_tar_shard(const std::filesystem::path& path, std::vector<std::string>& recordings) {
  TarShard shard(path);
  while (const std::optional<TarReader::Member> member = shard.next()) {
    if (names_audio(member->name)) recordings.push_back(shard.read(*member));
  }
}

}  // namespace ds::data
