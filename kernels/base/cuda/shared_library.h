#pragma once

#include <string>

namespace ds::kernels::cuda {

// One of NVIDIA's libraries, opened at run time. It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Opens `stem`.`major_version` from the system's search path; else from the pip packages beside any folder of
  // LD_LIBRARY_PATH; else from the toolkit of the build. Throws, with advice, if it is in none of them.
  SharedLibrary(const std::string& product, const std::string& stem, int major_version);

  template <class Function>
  void bind(Function*& entry, const char* name) const {
    entry = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace ds::kernels::cuda
