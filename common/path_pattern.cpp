#include "common/path_pattern.h"

#include <glob.h>

#include <algorithm>
#include <memory>
#include <regex>

#include "common/error.h"
#include "common/strings.h"

namespace ds {
namespace {

constexpr int64_t kMostNames = 1'000'000;

std::vector<std::string> choices_in(const std::smatch& braces, const std::string& pattern) {
  std::vector<std::string> choices;
  if (braces[3].matched) {
    const std::string list = braces[3];
    for (const std::string_view choice : split(list, ',')) choices.emplace_back(choice);
    return choices;
  }
  const int64_t first = std::stoll(braces[1]), last = std::stoll(braces[2]);
  if (last < first || last - first >= kMostNames)
    fail("{}: a range must rise, and span at most {}", pattern, counted(kMostNames, "name"));
  const int64_t width = braces.str(1).starts_with('0') ? braces.length(1) : 0;
  for (int64_t number = first; number <= last; ++number) choices.push_back(fmt::format("{:0{}}", number, width));
  return choices;
}

std::vector<std::string> without_braces(const std::string& pattern) {
  static const std::regex kBraces(R"((?:\{|_OP_)(\d{1,15})\.\.(\d{1,15})(?:\}|_CL_)|\{([^{},]*,[^{}]*)\})");
  std::vector<std::string> names = {""};
  std::string rest = pattern;
  for (std::smatch braces; std::regex_search(rest, braces, kBraces); rest = braces.suffix()) {
    const std::vector<std::string> choices = choices_in(braces, pattern);
    if (std::ssize(names) * std::ssize(choices) > kMostNames)
      fail("{} stands for over {}, which is the limit", pattern, counted(kMostNames, "name"));
    std::vector<std::string> longer;
    for (const std::string& start : names) {
      for (const std::string& choice : choices) longer.push_back((start + braces.prefix().str()).append(choice));
    }
    names = std::move(longer);
  }
  for (std::string& name : names) name += rest;
  return names;
}

}  // namespace

std::vector<std::filesystem::path> expand_pattern(const std::string& pattern) {
  constexpr size_t kLongestPath = 4096;
  if (std::error_code absent; std::filesystem::exists(pattern, absent) || pattern.size() > kLongestPath)
    return {pattern};
  std::vector<std::filesystem::path> paths;
  for (const std::string& name : without_braces(pattern)) {
    if (name.find_first_of("*?[") == std::string::npos) {
      paths.emplace_back(name);
      continue;
    }
    glob_t found{};
    const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
    if (glob(name.c_str(), GLOB_NOSORT, nullptr, &found) != 0) fail("{} does not exist, and matches no file", name);
    const auto first = paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    std::sort(first, paths.end());
  }
  return paths;
}

}  // namespace ds
