#pragma once

#include <string>

namespace ds::cli {

// Read once, since it may be a pipe.
struct TextFile {
  std::string path, text;
};

}  // namespace ds::cli
