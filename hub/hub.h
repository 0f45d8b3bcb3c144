// Models named hf:OWNER/NAME[@REVISION], kept in the cache that huggingface_hub uses too.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "common/error.h"

namespace ds::hub {

// `bytes` is 0 while the size is not known. The last call for a file has all its bytes done.
using DownloadProgress = std::function<void(const std::string& file, uint64_t bytes_done, uint64_t bytes)>;

bool is_hub_name(const std::string& location);
// Of the files in a model's language_model folder, only such a one can be read, and so is downloaded.
inline bool names_arpa_file(const std::string& name) { return name.ends_with(".arpa") || name.ends_with(".arpa.gz"); }

// The local folder or .nemo archive of such a model, with its files downloaded if need be. Any other location is
// returned as it is. The callbacks may be empty.
std::string fetch(const std::string& location, const Warn& warn, const DownloadProgress& progress = nullptr);
// One file of such a model, from the cache if that has it.
std::string fetch_file(const std::string& location, const std::string& file);

}  // namespace ds::hub
