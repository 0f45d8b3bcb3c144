#pragma once

#include <string>

#include "common/shared_library.h"

namespace ds::kernels::cuda {

// Opens `stem`.`major_version` from the system's search path; else from the pip packages beside any folder of
// LD_LIBRARY_PATH; else from the toolkit of the build. Throws, with advice, if it is in none of them.
SharedLibrary nvidia_library(const std::string& product, const std::string& stem, int major_version);

}  // namespace ds::kernels::cuda
