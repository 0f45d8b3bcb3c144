#pragma once

#include <string>
#include <string_view>

namespace ds::cli {

// The folder of an hf: location, downloaded with a progress bar if need be. Any other location is returned as it is.
// The model counts as an input of the command from then on.
std::string fetch_model(const std::string& location);

// Throws UsageError for an hf: name as `option`, which says where to write. A file of that name would hide the model.
void require_local_output(std::string_view option, const std::string& path,
                          std::string_view advice = "Give a local path.");

}  // namespace ds::cli
