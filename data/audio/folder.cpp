#include "data/audio/folder.h"

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/strings.h"

namespace ds::data {

namespace fs = std::filesystem;

std::vector<fs::path> files_under(const fs::path& folder, std::string_view role) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_directory()) files.push_back(entry.path());
    }
  } catch (const fs::filesystem_error& error) {
    fail("cannot list the {} {}: {}", role, folder.string(), error.code().message());
  }
  std::sort(files.begin(), files.end());
  return files;
}

bool names_audio(const fs::path& path) {
  static const std::set<std::string> kExtensions = {
      ".3gp", ".3gpp", ".aac",  ".ac3", ".aif",  ".aifc", ".aiff", ".amr",  ".ape",  ".asf",  ".au",   ".avi",
      ".awb", ".caf",  ".flac", ".flv", ".m2ts", ".m4a",  ".m4b",  ".m4v",  ".mka",  ".mkv",  ".mov",  ".mp2",
      ".mp3", ".mp4",  ".mpeg", ".mpg", ".mpga", ".mts",  ".oga",  ".ogg",  ".ogv",  ".opus", ".rf64", ".shn",
      ".sph", ".spx",  ".ts",   ".vob", ".gsm",  ".w64",  ".wav",  ".weba", ".webm", ".wma",  ".wmv",  ".wv"};
  return kExtensions.contains(ascii_lower(path.extension().string()));
}

}  // namespace ds::data
