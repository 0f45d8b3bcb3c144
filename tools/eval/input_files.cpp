#include "tools/eval/input_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/strings.h"
#include "common/text_file.h"
#include "data/audio/folder.h"

namespace ds::cli {
namespace {

// Each once, with a folder standing for the files under it that have one of the extensions.
std::vector<std::string> files_of(const std::vector<std::string>& paths, const std::vector<std::string>& extensions) {
  std::vector<std::string> files;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    std::vector<std::filesystem::path> found{path};
    if (std::error_code reported_on_reading; std::filesystem::is_directory(path, reported_on_reading)) {
      found = data::files_under(path, "folder");
      std::erase_if(found, [&](const std::filesystem::path& file) {
        return std::ranges::count(extensions, ascii_lower(file.extension().string())) == 0 ||
               file.filename().string().starts_with('.');
      });
      if (found.empty()) fail("the folder {} holds no {} file", path, fmt::join(extensions, " or "));
    }
    for (const std::filesystem::path& file : found) {
      if (seen.insert(file.string()).second) files.push_back(file.string());
    }
  }
  return files;
}

}  // namespace

std::vector<TextFile> read_all(const std::vector<std::string>& paths, const std::vector<std::string>& extensions) {
  std::vector<TextFile> files;
  for (const std::string& path : files_of(paths, extensions)) files.push_back({path, read_text_file(path)});
  return files;
}

std::string name_of(const std::vector<TextFile>& files, std::string_view option) {
  return files.size() == 1 ? files.front().path : fmt::format("the {} files of {}", files.size(), option);
}

std::optional<data::Uem> read_uems(const std::vector<std::string>& paths) {
  if (paths.empty()) return std::nullopt;
  return data::Uem::read(files_of(paths, {".uem"}));
}

}  // namespace ds::cli
