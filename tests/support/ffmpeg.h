#pragma once

#include <filesystem>
#include <string>

namespace ds::test {

// Has the ffmpeg program write `to` from `from`, and returns that path. `options` go between the two, as shell words.
std::filesystem::path run_ffmpeg(const std::filesystem::path& from, const std::string& options,
                                 const std::filesystem::path& to);

}  // namespace ds::test
