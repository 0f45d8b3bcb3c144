// Facts about the shared library that holds a kernel.
#pragma once

#include <string>

#include "tests/cuda_sim/machine/memory.h"

namespace ds::sim {

struct Module {
  Range image;          // code, constants and __device__ variables
  Range static_shared;  // the calling thread's thread-local block: every __shared__ variable of the library
};

Module module_of(const void* kernel);
// With no parameter list.
const std::string& function_name(const void* code);

}  // namespace ds::sim
