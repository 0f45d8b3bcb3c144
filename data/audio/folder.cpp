#include "data/audio/folder.h"

#include <algorithm>

#include "common/error.h"

namespace ds::data {

namespace fs = std::filesystem;

std::vector<fs::path> files_under(const fs::path& folder, std::string_view role) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_directory()) files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot list the {} {}: {}", role, folder.string(), error.code().message());
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace ds::data
