#include "tools/cli/program.h"

#include <chrono>
#include <csignal>
#include <thread>

#include "common/echo.h"
#include "common/outputs.h"
#include "common/profile.h"
#include "common/strings.h"
#include "engine/comm/nccl_defaults.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

int report(const char* name, std::string_view message, int status) {
  show_status("");
  note(fmt::format("{}: error: {}", name, message));
  if (status == 2) note(fmt::format("{} --help shows the usual options, and --help-all the rest.", name));
  return status;
}

// A launcher ends all processes as soon as one has failed, and must not end the one that is about to say why.
int leave_the_report_to_another(int status) {
  std::this_thread::sleep_for(std::chrono::seconds(2));
  return status;
}

int run_with_profile(const CommandLine& command_line, void (*body)(const CommandLine&), Profiler profiler) {
  const outputs::Command command(command_line.overwrites());
  const std::string& trace = command_line.trace();
  if (!trace.empty()) {
    // The profiler checks the file. If it is the library's, it cannot know of the program's other outputs.
    outputs::add({.name = "the trace", .path = trace, .kind = outputs::Kind::updated});
    profiler.start(trace);
  }
  int status = 0;
  try {
    body(command_line);
  } catch (const Exit& exit) {
    status = exit.status;
  }
  const std::string table = trace.empty() ? "" : profiler.finish();
  for (const std::string_view line : split(table, '\n')) note(line);
  return status;
}

int run_and_report(const char* name, int argc, char** argv, void (*body)(const CommandLine&), Profiler profiler) {
  try {
    return run_with_profile(CommandLine(name, {argv + 1, argv + argc}), body, profiler);
  } catch (const UsageError& error) {
    return is_echo(error) ? leave_the_report_to_another(2) : report(name, error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report(name, "the host is out of memory. Use a smaller batch or model.", 1);
  } catch (const std::exception& error) {
    return is_echo(error) ? leave_the_report_to_another(1) : report(name, error.what(), 1);
  }
}

}  // namespace

Profiler own_profiler() {
  return {[](const std::string& trace) { profile::start(trace); }, profile::finish};
}

int run_program(const char* name, int argc, char** argv, void (*body)(const CommandLine&), Profiler profiler) noexcept {
  // A file-size limit or a closed pipe then fails the write, which is reported, instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  try {
    comm::set_nccl_defaults();
    return run_and_report(name, argc, argv, body, profiler);
  } catch (...) {
    return 1;  // even the message could not be written
  }
}

}  // namespace ds::cli
