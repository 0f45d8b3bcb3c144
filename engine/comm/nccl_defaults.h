// NCCL takes these settings only from the environment. All is inline, for programs that do not link the engine.
#pragma once

#include <cstdlib>
#include <fstream>
#include <string>

namespace ds::comm {

inline std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// NCCL reads this file too, but only for variables that are not set.
inline std::string users_nccl_setting(const std::string& name) {
  std::string path = variable_or_empty("NCCL_CONF_FILE");
  if (path.empty()) path = variable_or_empty("HOME") + "/.nccl.conf";
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(name + '=')) return line.substr(name.size() + 1);
  }
  return "";
}

// Turns off, unless the user has chosen otherwise:
// - sums in the NVLink switch, which may differ from call to call;
// - connecting at first use, which allocates after the engine has checked that its work fits in memory.
// Call it before any other thread starts, since changing the environment is not safe beside one.
inline void set_nccl_defaults() {
  for (const char* name : {"NCCL_NVLS_ENABLE", "NCCL_RUNTIME_CONNECT"}) {
    if (!variable_or_empty(name).empty()) continue;
    const std::string chosen = users_nccl_setting(name);
    setenv(name, chosen.empty() ? "0" : chosen.c_str(), /*replace=*/1);
  }
}

}  // namespace ds::comm
