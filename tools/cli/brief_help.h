// What --help shows of a program: examples, and the options that most people need.
#pragma once

#include <optional>
#include <string_view>

namespace ds::cli {

struct BriefHelp {
  std::string_view program;
  std::string_view examples;  // a line each, after the program's name
  std::string_view options;   // with spaces between
};

// Nothing for a program with so few options that --help shows all.
std::optional<BriefHelp> brief_help_of(std::string_view program);

}  // namespace ds::cli
