// The functions of Open MPI that we call. The library is loaded on first use, so a machine without it runs all else.
#pragma once

#include <mpi.h>

#define DS_MPI_FUNCTIONS(X)  \
  X(MPI_Init_thread)         \
  X(MPI_Finalize)            \
  X(MPI_Error_string)        \
  X(MPI_Comm_set_errhandler) \
  X(MPI_Comm_rank)           \
  X(MPI_Comm_size)           \
  X(MPI_Comm_split_type)     \
  X(MPI_Comm_free)           \
  X(MPI_Get_processor_name)  \
  X(MPI_Allgather)           \
  X(MPI_Isend)               \
  X(MPI_Irecv)               \
  X(MPI_Test)                \
  X(MPI_Iprobe)              \
  X(MPI_Get_count)           \
  X(MPI_Recv)

#define DS_MPI(function, ...) ::ds::comm::check_mpi(::ds::comm::mpi().function(__VA_ARGS__), #function)

namespace ds::comm {

struct MpiTable {
#define DS_TABLE_ENTRY(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  DS_MPI_FUNCTIONS(DS_TABLE_ENTRY)
#undef DS_TABLE_ENTRY

  // Open MPI's constants are the addresses of objects in the library.
  MPI_Comm world = nullptr;
  MPI_Datatype byte = nullptr;
  MPI_Errhandler errors_return = nullptr;
  MPI_Info no_info = nullptr;
};

// Throws if the library cannot be loaded.
const MpiTable& mpi();
void check_mpi(int status, const char* call);

// Open MPI 4 shows a warning by sending it to mpirun and waiting for an answer, and mpirun does not answer while it
// ends a job. A process that warned of a dead process would be killed inside that wait, before it could name the rank.
void silence_mpi_warnings();

// Open MPI 5 aborts a process whose connection to a dead one breaks, whatever its error handler. While this is on, the
// call returns kProcessFailed instead. Returns the former setting, which MPI needs back to be finalised.
bool outlive_dead_processes(bool on);
constexpr int kProcessFailed = 75;  // MPI_ERR_PROC_FAILED, which the header of Open MPI 4 lacks

}  // namespace ds::comm
