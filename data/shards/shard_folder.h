#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/tar_writer.h"

namespace ds::data {

// Writes WebDataset shards: shard-000000.tar and so on. None appears until finish(), so a folder never holds a part of
// a set that looks like the whole.
class ShardFolder {
 public:
  struct File {
    std::string ending, bytes;  // "flac"
  };

  // Throws if the folder holds anything but such shards, which finish() replaces.
  ShardFolder(std::filesystem::path folder, int64_t shard_bytes);
  ShardFolder(const ShardFolder&) = delete;
  ShardFolder& operator=(const ShardFolder&) = delete;
  ~ShardFolder();

  // The members of one sample. Their key is its number.
  void add(const std::vector<File>& sample);
  // Returns the number of shards.
  int64_t finish();

 private:
  void close_shard();

  std::filesystem::path folder_, unfinished_;
  int64_t shard_bytes_, shards_ = 0, samples_ = 0, bytes_in_shard_ = 0;
  std::optional<ds::File> lock_;
  std::optional<TarWriter> shard_;
};

}  // namespace ds::data
