// Stand-ins for the cuBLAS and cuDNN calls that need a GPU, under NVIDIA's names and signatures. They take only f32,
// queue their work on the handle's stream, and use every freedom that the real libraries' contracts leave.
#pragma once

#include "kernels/base/cuda/tables.h"

namespace ds::sim {

#define DS_STAND_IN(name) decltype(::name) name;  // NOLINT(bugprone-macro-parentheses)
DS_CUDNN_DEVICE_FUNCTIONS(DS_STAND_IN)
DS_CUBLAS_FUNCTIONS(DS_STAND_IN)
#undef DS_STAND_IN

}  // namespace ds::sim
