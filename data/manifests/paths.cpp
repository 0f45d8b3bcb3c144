#include "data/manifests/paths.h"

#include <algorithm>
#include <cstdlib>

#include "common/strings.h"

namespace ds::data {

namespace fs = std::filesystem;

fs::path resolve_path(const std::string& written, const fs::path& manifest_folder) {
  std::string with_slashes = written;  // as a manifest from Windows means it
  std::replace(with_slashes.begin(), with_slashes.end(), '\\', '/');
  std::error_code unreachable;
  for (const fs::path& folder : {manifest_folder, fs::path()}) {
    if (fs::exists(folder / written, unreachable)) return folder / written;
    if (with_slashes != written && fs::exists(folder / with_slashes, unreachable)) return folder / with_slashes;
  }
  const char* home = written.starts_with("~/") ? std::getenv("HOME") : nullptr;
  return home != nullptr ? fs::path(home + written.substr(1)) : manifest_folder / written;
}

}  // namespace ds::data
