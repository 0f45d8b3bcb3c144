#pragma once

#include <string>

namespace ds::cli {

// The folder of an hf: location, downloaded with a progress bar if need be. Any other location is returned as it is.
std::string fetch_model(const std::string& location);

}  // namespace ds::cli
