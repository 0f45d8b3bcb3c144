#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ds {

// The paths that a pattern stands for, as a shell would give them: {000..099}, {a,b}, *, ? and [0-3]. NeMo's
// _OP_0..99_CL_ is a range too. A name that exists stands for itself, and so does one with no wildcard. Throws if a
// wildcard matches nothing, or for over a million names.
std::vector<std::filesystem::path> expand_pattern(const std::string& pattern);

}  // namespace ds
