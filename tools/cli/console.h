// Results go to standard output; progress and warnings to standard error.
#pragma once

#include <string>
#include <string_view>

namespace ds::cli {

// Throws if it cannot be written, as on a full disk.
void print_result(std::string_view text);

// A line on standard error, above the status line if there is one.
void note(std::string_view line);
void warn(const std::string& line);

bool is_terminal();
// Replaces the terminal's last line, cut to its width; "" clears it. Does nothing when standard error is piped.
void show_status(std::string_view line);

// Users' text with its control characters spelt out, so that it cannot steer a terminal or break a line.
std::string printable(std::string_view text);

}  // namespace ds::cli
