#include "engine/comm/mpi_library.h"

#include <dlfcn.h>

#include <array>
#include <utility>

#include "common/error.h"
#include "common/shared_library.h"

namespace ds::comm {
namespace {

constexpr const char* kFile = "libmpi.so.40";  // Open MPI 3 to 5

MpiTable load() {
  const SharedLibrary library("several processes need Open MPI, which", {kFile}, "Install it (Debian: openmpi-bin)",
                              SharedLibrary::Symbols::shared);
  MpiTable table;
#define DS_BIND(name) library.bind(table.name, #name);
  DS_MPI_FUNCTIONS(DS_BIND)
#undef DS_BIND
  library.bind(table.world, "ompi_mpi_comm_world");
  library.bind(table.byte, "ompi_mpi_byte");
  library.bind(table.errors_return, "ompi_mpi_errors_return");
  library.bind(table.no_info, "ompi_mpi_info_null");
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

bool outlive_dead_processes(bool on) {
  // We do not set its parameter, mpi_ft_enable, because that also chooses other transports than the cluster's own.
  void* enabled = dlsym(RTLD_DEFAULT, "ompi_ftmpi_enabled");
  return enabled != nullptr && std::exchange(*static_cast<bool*>(enabled), on);
}

void check_mpi(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  mpi().MPI_Error_string(status, text.data(), &length);
  fail("{} failed: {}", call, text.data());
}

}  // namespace ds::comm
