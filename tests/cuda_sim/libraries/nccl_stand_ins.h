// Stand-ins for NCCL, under NVIDIA's names and signatures. An all-reduce runs once every rank's stream has reached it.
#pragma once

#include <nccl.h>

namespace ds::sim {

decltype(::ncclCommInitAll) ncclCommInitAll;
decltype(::ncclCommDestroy) ncclCommDestroy;
decltype(::ncclCommAbort) ncclCommAbort;
decltype(::ncclAllReduce) ncclAllReduce;

}  // namespace ds::sim
