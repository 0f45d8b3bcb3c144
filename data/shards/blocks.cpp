#include "data/shards/blocks.h"

#include <deque>
#include <map>

#include "common/profile.h"
#include "data/shards/parquet_shard.h"
#include "data/shards/tar_shard.h"

namespace ds::data {
namespace {

// It belongs to the process, so that its ranks and loaders unpack a block once between them.
struct BlockStore {
  using Key = std::tuple<std::string, int64_t, std::filesystem::file_time_type>;

  void keep_spare(std::shared_ptr<Block> block, int64_t bytes) {
    const std::lock_guard lock(mutex);
    spare.emplace_back(std::move(block), bytes);
    for (spare_bytes += bytes; spare.size() > 2 && spare_bytes > kSpareBlockBytes; spare.pop_front())
      spare_bytes -= spare.front().second;
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
  }

  std::mutex mutex;
  std::map<Key, std::weak_ptr<Block>> known;
  std::deque<std::pair<std::shared_ptr<Block>, int64_t>> spare;
  int64_t spare_bytes = 0;
};

BlockStore& block_store() {
  static BlockStore store;
  return store;
}

}  // namespace

std::shared_ptr<Block> Block::of(std::string_view shard, const Member& member) {
  std::error_code reported_on_unpacking;
  const BlockStore::Key key(shard, member.block, std::filesystem::last_write_time(shard, reported_on_unpacking));
  BlockStore& store = block_store();
  const std::lock_guard lock(store.mutex);
  std::weak_ptr<Block>& known = store.known[key];
  std::shared_ptr<Block> block = known.lock();
  if (!block) known = block = std::make_shared<Block>(shard, member);
  return block;
}

void Block::unpack() {
  std::call_once(unpacked_, [this] {
    const profile::Span span("unpack a block");
    try {
      kind_ == Member::Kind::parquet ? unpack_row_group(shard_, static_cast<int>(number_), recordings_)
                                     : unpack_tar_shard(shard_, recordings_);
    } catch (const Error& error) {
      problem_ = error.what();
    } catch (const std::bad_alloc&) {
      recordings_.clear();
      is_out_of_memory_ = true;
      return;
    }
    int64_t bytes = 0;
    for (const std::string& recording : recordings_) bytes += std::ssize(recording);
    block_store().keep_spare(shared_from_this(), bytes);
  });
}

std::string_view Block::bytes_of(const Member& member) {
  unpack();
  if (is_out_of_memory_) throw std::bad_alloc();
  if (member.offset < std::ssize(recordings_) && std::ssize(recordings_[member.offset]) == member.bytes)
    return recordings_[member.offset];
  fail("{}: {}", shard_, problem_.empty() ? "it has changed since it was indexed" : problem_);
}

AudioSource source_of_member(std::string_view shard, const Member& member, const std::string& name) {
  if (!member.is_in_block()) return AudioSource::of_range(shard, {member.offset, member.bytes}).called(name);
  const std::shared_ptr<Block> block = Block::of(shard, member);
  return AudioSource::of_bytes(name, block->bytes_of(member), block);
}

}  // namespace ds::data
