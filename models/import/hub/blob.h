#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "models/import/hub/http.h"

namespace ds::hub {

// A file's contents, which the hub names by their hash.
struct Blob {
  HttpRequest request;
  std::string hash;  // in hex: SHA-256 for a large file, and git's SHA-1 for a small one
  uint64_t size = 0;
};

// Puts it at `path`, whole and checked, or not at all. What arrives gathers in `path`.incomplete, from which a later
// call goes on. Processes that want the same blob take turns.
void download_blob(const Blob& blob, const std::filesystem::path& path,
                   const std::function<void(uint64_t bytes_done)>& progress);

}  // namespace ds::hub
