#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ds {

// A library that is opened at run time. It stays loaded until the process ends.
class SharedLibrary {
 public:
  // Whether libraries that are opened later, such as its plug-ins, see its symbols.
  enum class Symbols { hidden, shared };

  // Opens the first of `files` that can be. If none can, it throws with `product`, the reason and `advice`.
  SharedLibrary(const std::string& product, const std::vector<std::filesystem::path>& files, const std::string& advice,
                Symbols symbols = Symbols::hidden);

  template <class Pointer>
  void bind(Pointer& entry, const char* name) const {
    entry = function<Pointer>(name);
  }
  template <class Pointer>
  Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(symbol(name));
  }

  static bool is_loaded(const char* file);

 private:
  void* symbol(const char* name) const;

  std::filesystem::path file_;
  void* handle_ = nullptr;
};

}  // namespace ds
