#pragma once

#include <filesystem>
#include <string>

namespace ds::data {

// A shell command that writes the file's audio beside it as FLAC. It is safe to paste, whatever the file is called.
inline std::string conversion_command(const std::filesystem::path& path) {
  const auto word = [](const std::string& name) {
    // ffmpeg would take a leading - for an option, and a name with a colon for a URL.
    const bool misleads = name.starts_with('-') || (!name.starts_with('/') && name.find(':') != std::string::npos);
    std::string quoted = misleads ? "'./" : "'";
    for (const char c : name) quoted += c == '\'' ? "'\\''" : std::string(1, c);
    return quoted + '\'';
  };
  std::filesystem::path converted = path;
  converted.replace_extension(path.extension() == ".flac" ? ".converted.flac" : ".flac");
  return "ffmpeg -i " + word(path) + ' ' + word(converted);
}

}  // namespace ds::data
