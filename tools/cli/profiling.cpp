#include "tools/cli/profiling.h"

#include "common/error.h"
#include "common/profile.h"
#include "tools/cli/command_line.h"

namespace ds::cli {
namespace {

constexpr const char* kDefaultTrace = "dsengine-trace.json";

}  // namespace

Profiler own_profiler() {
  return {[](const std::string& trace) { profile::start(trace); }, profile::finish};
}

// The path needs its "=": a word that followed could be a manifest, which the trace would replace.
std::optional<std::string> take_profile_option(std::vector<std::string>& words) {
  constexpr std::string_view kWithPath = "--profile=";
  std::optional<std::string> trace;
  for (auto word = words.begin(); word != words.end() && *word != "--";) {
    if (*word != "--profile" && !word->starts_with(kWithPath)) {
      ++word;
      continue;
    }
    if (*word == kWithPath) fail<UsageError>("--profile was given an empty value");
    trace = word->starts_with(kWithPath) ? word->substr(kWithPath.size()) : kDefaultTrace;
    word = words.erase(word);
  }
  return trace;
}

std::string profile_help() {
  return "\nProfiling:\n" +
         help_row("--profile[=FILE]",
                  fmt::format("At the end, print the time in each op and write a Chrome trace [{}]", kDefaultTrace));
}

}  // namespace ds::cli
