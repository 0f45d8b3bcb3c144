#include "tools/cli/results.h"

#include "common/error.h"
#include "common/file.h"
#include "common/outputs.h"
#include "tools/cli/console.h"

namespace ds::cli {

void write_result(const std::filesystem::path& path, std::string_view bytes, bool command_fails) {
  std::error_code absent;
  if (command_fails && std::filesystem::exists(path, absent) && !is_device_or_pipe(outputs::link_target(path)))
    return warn(fmt::format("{} is left as it was, since the new results are incomplete", path.string()));
  outputs::write(path, bytes);
}

void print_summary(const std::filesystem::path& path, std::string_view summary) {
  const std::string line = fmt::format("{}: {}", printable(path.string()), summary);
  if (path == "/dev/stdout" || path == "/dev/fd/1") return note(line);
  print_result(line + '\n');
}

}  // namespace ds::cli
