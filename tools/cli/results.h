// What a program does about its output files once the work is done.
#pragma once

#include <filesystem>
#include <string_view>

namespace ds::cli {

// Writes an output. What a command that is about to fail has found is written only where it replaces no file.
void write_result(const std::filesystem::path& path, std::string_view bytes, bool command_fails);

// A line about an output: on standard output, unless that is where the output itself went.
void print_summary(const std::filesystem::path& path, std::string_view summary);

}  // namespace ds::cli
