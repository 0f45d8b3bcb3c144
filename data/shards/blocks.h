// The recordings of a compressed shard cannot be read one at a time. So a block of them is unpacked into memory, where
// it stays while anything holds it, and for as long after that as it is among the latest.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "data/audio/audio_source.h"
#include "data/manifests/manifest.h"

namespace ds::data {

// Of the latest blocks, which are kept although nothing holds them. The last two are kept whatever their size.
constexpr int64_t kSpareBlockBytes = int64_t{256} << 20;

// Threads may share it.
class Block : public std::enable_shared_from_this<Block> {
 public:
  // The one that holds this member. It is not unpacked until that is asked for.
  static std::shared_ptr<Block> of(std::string_view shard, const Member& member);

  Block(std::string_view shard, const Member& member) : shard_(shard), kind_(member.kind), number_(member.block) {}

  // It leaves any failure to bytes_of().
  void unpack();
  // Throws if the block does not have it, whole.
  std::string_view bytes_of(const Member& member);

 private:
  std::string shard_;
  Member::Kind kind_;
  int64_t number_;
  std::once_flag unpacked_;
  std::vector<std::string> recordings_;
  std::string problem_;
  bool is_out_of_memory_ = false;
};

// `name` stands for it in messages.
AudioSource source_of_member(std::string_view shard, const Member& member, const std::string& name);

}  // namespace ds::data
