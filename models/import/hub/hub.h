// Models named hf:OWNER/NAME[@REVISION], kept in the cache that huggingface_hub uses too.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/error.h"

namespace ds::hub {

using DownloadProgress = std::function<void(const std::string& file, uint64_t bytes_done, uint64_t bytes)>;

bool is_hub_name(const std::string& location);

// The local folder of such a model, with its files downloaded if need be. Any other location is returned as it is.
// The callbacks may be empty.
std::string fetch(const std::string& location, const Warn& warn, const DownloadProgress& progress = nullptr);

}  // namespace ds::hub
