#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace ds::data {

// Of the file's length and its first two seconds that are not all zero. Throws unless there is sound within `seconds`
// of the start.
uint64_t hash_of_sound(const std::filesystem::path& path, double seconds = std::numeric_limits<double>::infinity());

}  // namespace ds::data
