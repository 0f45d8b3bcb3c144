#pragma once

#include <filesystem>
#include <string>

namespace ds::data {

// A path as a manifest writes it. A relative one is tried beside the manifest, then in the working directory.
std::filesystem::path resolve_path(const std::string& written, const std::filesystem::path& manifest_folder);

}  // namespace ds::data
