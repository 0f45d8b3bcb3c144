#include "tests/support/ffmpeg.h"

#include <cstdlib>

#include "common/error.h"

namespace ds::test {

std::filesystem::path run_ffmpeg(const std::filesystem::path& from, const std::string& options,
                                 const std::filesystem::path& to) {
  const std::string command =
      fmt::format("ffmpeg -nostdin -loglevel fatal -y -i '{}' {} '{}'", from.string(), options, to.string());
  // NOLINTNEXTLINE(bugprone-command-processor, cert-env33-c): the words are the tests' own
  if (std::system(command.c_str()) != 0) fail("this failed: {}", command);
  return to;
}

}  // namespace ds::test
