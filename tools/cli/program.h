#pragma once

#include <exception>
#include <string>

#include "tools/cli/command_line.h"

namespace ds::cli {

// Ends a program that has said all there is to say, with a status of its own.
struct Exit : std::exception {
  explicit Exit(int exit_status) : status(exit_status) {}
  int status;
};

// For --profile. Work is timed where it is done: in the program, or in the library that it calls.
struct Profiler {
  void (*start)(const std::string& trace);
  std::string (*finish)();  // returns the table
};
Profiler own_profiler();

// The body of every main(): turns an exception into a message, and returns 0, 1 for a failure or 2 for wrong usage.
int run_program(const char* name, int argc, char** argv, void (*body)(const CommandLine&),
                Profiler profiler = own_profiler()) noexcept;

}  // namespace ds::cli
