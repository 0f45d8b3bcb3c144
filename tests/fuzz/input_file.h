// For the parsers that take a path.
#pragma once

#include <filesystem>
#include <string_view>

#include "common/file.h"
#include "data/kaldi/shell.h"

namespace ds::fuzz {

// Writes the bytes under this name, in a folder that goes when the process does.
inline std::filesystem::path input_file(const char* name, std::string_view bytes) {
  static const data::ScratchFolder folder;
  File file = File::create(folder.path() / name);
  file.write(bytes);
  return file.path();
}

}  // namespace ds::fuzz
