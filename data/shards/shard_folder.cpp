#include "data/shards/shard_folder.h"

#include <regex>

#include "common/error.h"

namespace ds::data {
namespace {

namespace fs = std::filesystem;

std::string shard_name(int64_t number) { return fmt::format("shard-{:06}.tar", number); }

// Another file would be read as a part of the new set.
std::vector<fs::path> earlier_shards(const fs::path& folder) {
  static const std::regex kName(R"(shard-\d{6,}\.tar)");
  std::vector<fs::path> shards;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.')) continue;
    if (!std::regex_match(name, kName))
      fail("{} holds {}, which is no shard that was packed; give a new or empty folder", folder.string(), name);
    shards.push_back(entry.path());
  }
  return shards;
}

}  // namespace

ShardFolder::ShardFolder(fs::path folder, int64_t shard_bytes)
    : folder_(std::move(folder)), unfinished_(folder_ / ".unfinished-shards"), shard_bytes_(shard_bytes) {
  fs::create_directories(folder_);
  earlier_shards(folder_);
  fs::create_directory(unfinished_);
  if (lock_.emplace(ds::File::append(unfinished_ / "lock")).try_lock() == ds::File::Lock::held_by_another)
    fail("another program is packing into {}", folder_.string());
}

ShardFolder::~ShardFolder() {
  shard_.reset();
  lock_.reset();
  std::error_code only_costs_room;
  fs::remove_all(unfinished_, only_costs_room);
}

void ShardFolder::add(const std::vector<File>& sample) {
  if (!shard_) shard_.emplace(unfinished_ / shard_name(shards_++));
  for (const File& file : sample) {
    shard_->add(fmt::format("{:09}.{}", samples_, file.ending), file.bytes);
    bytes_in_shard_ += std::ssize(file.bytes);
  }
  ++samples_;
  if (bytes_in_shard_ >= shard_bytes_) close_shard();
}

void ShardFolder::close_shard() {
  if (shard_) shard_->commit();
  shard_.reset();
  bytes_in_shard_ = 0;
}

int64_t ShardFolder::finish() {
  close_shard();
  for (const fs::path& shard : earlier_shards(folder_)) fs::remove(shard);
  for (int64_t i = 0; i < shards_; ++i) fs::rename(unfinished_ / shard_name(i), folder_ / shard_name(i));
  return shards_;
}

}  // namespace ds::data
