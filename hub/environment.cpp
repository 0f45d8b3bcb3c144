#include "hub/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <regex>

#include "common/file.h"
#include "common/strings.h"

namespace ds::hub {
namespace {

std::string variable(const char* name, const std::string& otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

bool means_yes(const std::string& text) {
  const std::string value = ascii_lower(text);
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

// The folder that ~USER stands for, or that text itself if there is no such user.
std::string home_of(const std::string& user) {
  if (user.empty() && !variable("HOME").empty()) return variable("HOME");
  passwd entry{}, *found = nullptr;
  std::array<char, 16384> room{};
  if (user.empty()) {
    getpwuid_r(getuid(), &entry, room.data(), room.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, room.data(), room.size(), &found);
  }
  return found != nullptr ? found->pw_dir : '~' + user;
}

// No shell has seen a value from a Dockerfile or a service's unit. wordexp() would also split it at spaces.
std::string expanded(std::string path) {
  if (path.starts_with('~')) {
    const size_t slash = std::min(path.find('/'), path.size());
    path.replace(0, slash, home_of(path.substr(1, slash - 1)));
  }
  const std::regex reference(R"(\$(\w+)|\$\{(\w+)\})");
  std::string done;
  for (std::smatch match; std::regex_search(path, match, reference); path = match.suffix())
    done += match.prefix().str() + variable((match.str(1) + match.str(2)).c_str(), match.str());
  return done + path;
}

std::string hub_home() { return variable("HF_HOME", variable("XDG_CACHE_HOME", "~/.cache") + "/huggingface"); }

}  // namespace

std::filesystem::path cache_folder() {
  return expanded(variable("HF_HUB_CACHE", variable("HUGGINGFACE_HUB_CACHE", hub_home() + "/hub")));
}

std::string endpoint() {
  const std::string url = variable("HF_ENDPOINT", "https://huggingface.co");
  return url.substr(0, url.find_last_not_of('/') + 1);
}

bool is_offline() { return means_yes(variable("HF_HUB_OFFLINE", variable("TRANSFORMERS_OFFLINE"))); }

bool withholds_token() { return means_yes(variable("HF_HUB_DISABLE_IMPLICIT_TOKEN")); }

std::string access_token() {
  if (withholds_token()) return "";
  const std::filesystem::path file = expanded(variable("HF_TOKEN_PATH", hub_home() + "/token"));
  const std::string token = variable("HF_TOKEN", variable("HUGGING_FACE_HUB_TOKEN"));
  std::error_code absent;
  const bool is_in_file = token.empty() && std::filesystem::is_regular_file(file, absent);
  return std::string(trim(is_in_file ? read_small_file(file, 4096) : token));
}

int timeout_seconds() {
  return static_cast<int>(
      std::clamp(std::strtol(variable("HF_HUB_DOWNLOAD_TIMEOUT", "20").c_str(), nullptr, 10), 1L, 3600L));
}

}  // namespace ds::hub
