#include "common/shared_library.h"

#include <dlfcn.h>

#include "common/error.h"

namespace ds {

SharedLibrary::SharedLibrary(const std::string& product, const std::vector<std::filesystem::path>& files,
                             const std::string& advice, Symbols symbols) {
  std::string reason;
  for (const std::filesystem::path& file : files) {
    file_ = file;
    handle_ = dlopen(file.c_str(), RTLD_NOW | (symbols == Symbols::shared ? RTLD_GLOBAL : RTLD_LOCAL));
    if (handle_ != nullptr) return;
    if (reason.empty()) reason = dlerror();
  }
  fail<SystemError>("{} could not be loaded ({}). {}, or add the folder that holds {} to LD_LIBRARY_PATH.", product,
                    reason, advice, files.front().string());
}

bool SharedLibrary::is_loaded(const char* file) { return dlopen(file, RTLD_LAZY | RTLD_NOLOAD) != nullptr; }

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr)
    fail<SystemError>("{} has no function {}. Install a newer release of it.", file_.string(), name);
  return address;
}

}  // namespace ds
