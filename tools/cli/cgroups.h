// The limits that Linux's control groups, of version 1 or 2, put on this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace ds::cli {

enum class Resource : int64_t { cores, bytes };

// What all the processes of one group may use together. Its bytes travel between processes.
struct GroupLimit {
  // The group's folder. Unlike a path, these are the same in every container.
  uint64_t file_system = 0, inode = 0;
  Resource resource;
  int64_t amount;

  bool is_shared_with(const GroupLimit& other) const {
    return file_system == other.file_system && inode == other.inode && resource == other.resource;
  }
};

// Those of the process's own groups and of every group above them. `root` holds proc/ and the mounted hierarchies. What
// cannot be read limits nothing.
std::vector<GroupLimit> cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace ds::cli
