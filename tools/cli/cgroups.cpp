#include "tools/cli/cgroups.h"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <string>

#include "common/strings.h"

namespace ds::cli {
namespace {

struct CgroupMount {
  std::string top_group;  // a container may be shown only a part of the hierarchy
  std::filesystem::path folder;
  std::string controller;  // of version 1: "cpu", "memory" or another. Version 2 has none
};

bool names_controller(std::string_view list, std::string_view controller) {
  const std::vector<std::string_view> names = split(list, ',');
  return controller.empty() ? list.empty() : std::find(names.begin(), names.end(), controller) != names.end();
}

// mountinfo writes a space as \040, and a backslash as \134.
std::string without_octal_escapes(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    unsigned char byte = field[at];
    if (byte == '\\' && at + 3 < field.size()) {
      std::from_chars(field.data() + at + 1, field.data() + at + 4, byte, /*base=*/8);
      at += 3;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

// A line is: id parent device top folder options [tags...] - type source super-options
std::vector<CgroupMount> cgroup_mounts(const std::filesystem::path& root) {
  std::vector<CgroupMount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const auto add = [&](const char* controller) {
      const std::filesystem::path folder = without_octal_escapes(fields[4]);
      mounts.push_back({without_octal_escapes(fields[3]), root / folder.relative_path(), controller});
    };
    if (type == "cgroup2") add("");
    for (const char* controller : {"cpu", "memory"}) {
      if (type == "cgroup" && names_controller(fields.back(), controller)) add(controller);
    }
  }
  return mounts;
}

// A line is: id:controllers:group
std::optional<std::string> own_cgroup(const std::filesystem::path& root, std::string_view controller) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, group);) {
    if (names_controller(controllers, controller)) return group;
  }
  return std::nullopt;
}

// From the top of the mount down to the group, or only the top if the group does not lie under it.
std::vector<std::filesystem::path> folders_down_to(const std::filesystem::path& group, const CgroupMount& mount) {
  std::vector<std::filesystem::path> folders{mount.folder};
  for (const std::filesystem::path& name : group.lexically_relative(mount.top_group)) {
    if (name == "." || name == "..") break;
    folders.push_back(folders.back() / name);
  }
  return folders;
}

// These return 0 or less for no limit, which a file gives as "max" or -1.
int64_t leading_number(const std::filesystem::path& path) {
  int64_t number = 0;
  std::ifstream(path) >> number;
  return number;
}

int64_t cores_of_quota(int64_t quota, int64_t period) { return quota > 0 && period > 0 ? (quota - 1) / period + 1 : 0; }

int64_t cores_in_cpu_max(const std::filesystem::path& path) {
  int64_t quota = 0, period = 0;
  std::ifstream(path) >> quota >> period;
  return cores_of_quota(quota, period);
}

// It covers the groups above a container's own, whose folders are not mounted there.
int64_t inherited_memory_limit(const std::filesystem::path& statistics) {
  std::ifstream file(statistics);
  int64_t value = 0;
  for (std::string name; file >> name >> value;) {
    if (name == "hierarchical_memory_limit") return value;
  }
  return 0;
}

void add_limits_of_group(const std::filesystem::path& folder, std::string_view controller,
                         std::vector<GroupLimit>& limits) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) return;
  const auto add = [&](Resource resource, int64_t amount) {
    if (amount > 0) limits.push_back({status.st_dev, status.st_ino, resource, amount});
  };
  if (controller == "cpu") {
    add(Resource::cores,
        cores_of_quota(leading_number(folder / "cpu.cfs_quota_us"), leading_number(folder / "cpu.cfs_period_us")));
  } else if (controller == "memory") {
    add(Resource::bytes, leading_number(folder / "memory.limit_in_bytes"));
    add(Resource::bytes, inherited_memory_limit(folder / "memory.stat"));
  } else {
    add(Resource::cores, cores_in_cpu_max(folder / "cpu.max"));
    add(Resource::bytes, leading_number(folder / "memory.max"));
    add(Resource::bytes, leading_number(folder / "memory.high"));  // above it a process is not killed, but crawls
  }
}

}  // namespace

std::vector<GroupLimit> cgroup_limits(const std::filesystem::path& root) {
  std::vector<GroupLimit> limits;
  for (const CgroupMount& mount : cgroup_mounts(root)) {
    const std::optional<std::string> group = own_cgroup(root, mount.controller);
    if (!group) continue;
    for (const auto& folder : folders_down_to(*group, mount)) add_limits_of_group(folder, mount.controller, limits);
  }
  return limits;
}

}  // namespace ds::cli
