#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

namespace ds::data {

// At any depth, and sorted, because the order of a listing differs between file systems. `role` names the folder in an
// error: "noise folder".
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder, std::string_view role);

// By its extension, which may be a video's.
bool names_audio(const std::filesystem::path& path);

// Throws Error for a file that is not to be used.
using FileCheck = std::function<void(const std::filesystem::path&)>;

}  // namespace ds::data
