#include "tests/cuda_sim/machine/module.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <span>
#include <vector>

#include "tests/cuda_sim/machine/machine.h"

namespace ds::sim {
namespace {

template <class T>
std::vector<T> read_array(std::ifstream& file, size_t offset, size_t count) {
  std::vector<T> items(count);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return items;
}

// dladdr() knows only exported names, and kernels are private to their files.
std::string symbol_at(const char* path, uintptr_t offset) {
  std::ifstream file(path, std::ios::binary);
  const auto header = read_array<ElfW(Ehdr)>(file, 0, 1).front();
  const auto sections = read_array<ElfW(Shdr)>(file, header.e_shoff, header.e_shnum);
  for (const auto& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    for (const auto& symbol : read_array<ElfW(Sym)>(file, section.sh_offset, section.sh_size / sizeof(ElfW(Sym)))) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || offset - symbol.st_value >= symbol.st_size) continue;
      std::string name;
      file.seekg(static_cast<std::streamoff>(sections[section.sh_link].sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name;
    }
  }
  return fmt::format("{}+{:#x}", path, offset);
}

std::string readable(const std::string& symbol) {
  char* demangled = abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr);
  std::string name = demangled != nullptr ? demangled : symbol;
  std::free(demangled);
  for (const std::string_view noise : {"(anonymous namespace)::", "ds::kernels::", "void "}) {
    for (size_t at = 0; (at = name.find(noise)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name.substr(0, name.find('('));
}

}  // namespace

Module module_of(const void* kernel) {
  struct Search {
    const void* kernel;
    Module found;
  } search{kernel, {}};
  const auto visit = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    Search& wanted = *static_cast<Search*>(data);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives the address as a number
    Module module{{reinterpret_cast<const void*>(info->dlpi_addr), 0}, {}};
    for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD)
        module.image.bytes = std::max(module.image.bytes, segment.p_vaddr + segment.p_memsz);
      if (segment.p_type == PT_TLS) module.static_shared = {info->dlpi_tls_data, segment.p_memsz};
    }
    if (!module.image.holds(wanted.kernel)) return 0;
    if (*info->dlpi_name == '\0') fault("kernels must be in a shared library of their own, not in the program");
    wanted.found = module;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

const std::string& function_name(const void* code) {
  std::string& name = immortal<std::map<const void*, std::string>>()[code];
  if (name.empty()) {
    Dl_info info{};
    if (dladdr(code, &info) == 0) fault("{} is not the address of a kernel", code);
    name = readable(symbol_at(info.dli_fname, Range{code}.begin() - Range{info.dli_fbase}.begin()));
  }
  return name;
}

}  // namespace ds::sim
