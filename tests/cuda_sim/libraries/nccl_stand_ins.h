// Stand-ins for NCCL, under NVIDIA's names and signatures. A collective runs once every rank's stream has reached it.
#pragma once

#include "kernels/base/cuda/nccl_table.h"

namespace ds::sim {

#define DS_DECLARE(name) decltype(::name) name;  // NOLINT(bugprone-macro-parentheses)
DS_NCCL_FUNCTIONS(DS_DECLARE)
#undef DS_DECLARE

}  // namespace ds::sim
