#include "engine/comm/mpi/library.h"

#include <dlfcn.h>

#include <array>

#include "common/error.h"

namespace ds::comm {
namespace {

constexpr const char* kFile = "libmpi.so.40";  // Open MPI 3 to 5

MpiTable load() {
  void* library = dlopen(kFile, RTLD_NOW | RTLD_GLOBAL);  // its plug-ins look for its symbols
  if (library == nullptr) {
    fail(
        "several processes need Open MPI, which could not be loaded ({}). Install it (Debian: openmpi-bin), or add "
        "the folder that holds {} to LD_LIBRARY_PATH.",
        dlerror(), kFile);
  }
  const auto bind = [library]<class Pointer>(Pointer& entry, const char* name) {
    entry = reinterpret_cast<Pointer>(dlsym(library, name));
    if (entry == nullptr) fail("{} has no {}. Install Open MPI 3 or later.", kFile, name);
  };
  MpiTable table;
#define DS_BIND(name) bind(table.name, #name);
  DS_MPI_FUNCTIONS(DS_BIND)
#undef DS_BIND
  bind(table.world, "ompi_mpi_comm_world");
  bind(table.byte, "ompi_mpi_byte");
  bind(table.errors_return, "ompi_mpi_errors_return");
  bind(table.no_info, "ompi_mpi_info_null");
  return table;
}

}  // namespace

const MpiTable& mpi() {
  static const MpiTable table = load();
  return table;
}

void silence_mpi_warnings() {
  // Its parameter of the same name would also hide the reasons for a failed start.
  if (void* quiet = dlsym(RTLD_DEFAULT, "orte_execute_quiet")) *static_cast<bool*>(quiet) = true;
}

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  mpi().MPI_Error_string(status, text.data(), &length);
  fail("{} failed: {}", call, text.data());
}

}  // namespace ds::comm
