#include "tools/cli/shared_work.h"

#include <xxhash.h>

#include "common/file_blocks.h"
#include "common/strings.h"

namespace ds::cli {

Settings shared_options(const OptionList& list, std::initializer_list<const char*> paths) {
  Settings settings = list.settings();
  for (const char* name : {"config", "devices", "threads", "memory-limit", "rank-timeout", "num-workers"})
    settings.erase(name);
  for (const char* name : paths) settings.erase(name);
  return settings;
}

std::string describe_file(const std::string& path) {
  if (path.empty()) return "none";
  if (is_device_or_pipe(path)) return "a pipe";
  uint64_t hash = 0;
  for_each_block(File::open(path),
                 [&hash](std::string_view block) { hash = XXH3_64bits_withSeed(block.data(), block.size(), hash); });
  return hash_text(hash);
}

}  // namespace ds::cli
