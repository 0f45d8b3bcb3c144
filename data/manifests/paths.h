#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ds::data {

// A path as a manifest writes it. A relative one is tried beside the manifest, then in the working directory,
// and ~/ is the home folder.
std::filesystem::path resolve_path(const std::string& written, const std::filesystem::path& manifest_folder);

}  // namespace ds::data
