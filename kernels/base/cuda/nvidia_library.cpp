#include "kernels/base/cuda/nvidia_library.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "common/error.h"

namespace ds::kernels::cuda {
namespace {

namespace fs = std::filesystem;

// pip puts each library in site-packages/nvidia/<package>/lib, so one such folder leads to the others.
std::vector<fs::path> pip_folders() {
  std::vector<fs::path> folders;
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  std::istringstream entries(search_path != nullptr ? search_path : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    fs::path root = entry;
    while (root.has_relative_path() && root.filename() != "nvidia") root = root.parent_path();
    if (root.filename() != "nvidia") continue;
    std::error_code unreadable;
    for (const auto& package : fs::directory_iterator(root, unreadable)) folders.push_back(package.path() / "lib");
  }
  std::sort(folders.begin(), folders.end());
  return folders;
}

}  // namespace

SharedLibrary nvidia_library(const std::string& product, const std::string& stem, int major_version) {
  const fs::path file = fmt::format("{}.{}", stem, major_version);
  std::vector<fs::path> files = {file};
  for (const fs::path& folder : pip_folders()) files.push_back(folder / file);
  files.push_back(DS_CUDA_LIBRARY_DIR / file);
  return {fmt::format("{} {}", product, major_version), files, "Install it"};
}

}  // namespace ds::kernels::cuda
