#include "kernels/base/cuda/shared_library.h"

#include <dlfcn.h>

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

void* open(const fs::path& path) { return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL); }

}  // namespace

SharedLibrary::SharedLibrary(const std::string& product, const std::string& stem, int major_version)
    : file_(fmt::format("{}.{}", stem, major_version)), handle_(open(file_)) {
  if (handle_ != nullptr) return;
  const std::string reason = dlerror();
  std::vector<fs::path> folders = pip_folders();
  folders.emplace_back(DS_CUDA_LIBRARY_DIR);
  for (const fs::path& folder : folders) {
    handle_ = open(folder / file_);
    if (handle_ != nullptr) return;
  }
  fail("{} {} could not be loaded ({}). Install it, or add the folder that holds {} to LD_LIBRARY_PATH.", product,
       major_version, reason, file_);
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("{} has no function {}. Install a newer release of it.", file_, name);
  return address;
}

}  // namespace ds::kernels::cuda
