#include "kernels/base/cuda/nvidia_library.h"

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

// pip puts each library in site-packages/nvidia/<package>/lib.
void add_pip_files(const fs::path& nvidia, const fs::path& file, std::vector<fs::path>& files) {
  std::error_code unreadable;
  const int64_t before = std::ssize(files);
  for (const auto& package : fs::directory_iterator(nvidia, unreadable)) {
    if (fs::exists(package.path() / "lib" / file, unreadable)) files.push_back(package.path() / "lib" / file);
  }
  std::sort(files.begin() + before, files.end());
}

// One such folder in the search path leads to the others.
void add_pip_files_of_search_path(const fs::path& file, std::vector<fs::path>& files) {
  const char* search_path = std::getenv("LD_LIBRARY_PATH");
  std::istringstream entries(search_path != nullptr ? search_path : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    fs::path root = entry;
    while (root.has_relative_path() && root.filename() != "nvidia") root = root.parent_path();
    if (root.filename() == "nvidia") add_pip_files(root, file, files);
  }
}

// Our wheel has this code in site-packages/dsengine/bin and lib.
void add_pip_files_beside_us(const fs::path& file, std::vector<fs::path>& files) {
  Dl_info own{};
  const bool is_library = dladdr(reinterpret_cast<void*>(&add_pip_files), &own) != 0 &&
                          fs::path(own.dli_fname).filename().string().starts_with("libdsengine");
  std::error_code unreadable;
  const fs::path package =
      fs::canonical(is_library ? own.dli_fname : "/proc/self/exe", unreadable).parent_path().parent_path();
  if (fs::exists(package / "py.typed", unreadable)) add_pip_files(package.parent_path() / "nvidia", file, files);
}

}  // namespace

SharedLibrary nvidia_library(const std::string& product, const std::string& stem, int major_version) {
  const fs::path file = fmt::format("{}.{}", stem, major_version);
  std::vector<fs::path> files;
  add_pip_files_beside_us(file, files);
  files.push_back(file);
  add_pip_files_of_search_path(file, files);
  files.push_back(DS_CUDA_LIBRARY_DIR / file);
  return {fmt::format("{} {}", product, major_version), files, "Install it"};
}

}  // namespace ds::kernels::cuda
