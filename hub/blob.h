#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "hub/http.h"

namespace ds::hub {

// A file's contents, which the hub names by their hash.
struct Blob {
  HttpRequest request;
  std::string hash;   // in hex: SHA-256 for a large file, and git's SHA-1 for a small one
  uint64_t size = 0;  // 0 if the server does not say
};

// A name beside `path` that no other process writes to, on any machine.
std::filesystem::path own_partial_path(const std::filesystem::path& path);

// Puts it at `path`, whole and checked, or not at all. What arrives gathers in a partial file, from which a later call
// goes on. Processes that want the same blob take turns where locks work, and otherwise each gets its own.
void download_blob(const Blob& blob, const std::filesystem::path& path,
                   const std::function<void(uint64_t bytes_done)>& progress);

}  // namespace ds::hub
