// --profile, which every program takes.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ds::cli {

// Where the work is done, and so where it is timed: in the program, or in the library that it calls.
struct Profiler {
  void (*start)(const std::string& trace);
  std::string (*finish)();  // returns the table
};
Profiler own_profiler();

// Takes the option out of `words`, and returns the path of the trace if it was there.
std::optional<std::string> take_profile_option(std::vector<std::string>& words);
std::string profile_help();

}  // namespace ds::cli
