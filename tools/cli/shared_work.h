// What the processes of one run must all have been given: see require_agreement().
#pragma once

#include <initializer_list>
#include <string>

#include "common/options.h"

namespace ds::cli {

// Every option, but for those that fit a process to its machine, and for `paths`, which may differ between machines.
Settings shared_options(const OptionList& list, std::initializer_list<const char*> paths);

// "that with hash 9f0c...", of all its bytes, or "none" for an empty path.
std::string describe_file(const std::string& path);

}  // namespace ds::cli
