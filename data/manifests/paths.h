// The paths that a manifest writes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace ds::data {

// Chooses the one folder that all relative paths of a manifest start from. That is the manifest's own, unless none of
// its files is found there and some are in the working directory. So a missing file is never replaced by a namesake.
class BaseFolder {
 public:
  explicit BaseFolder(std::filesystem::path manifest_folder) : own_(std::move(manifest_folder)) {}

  void consider(const std::string& written);
  // A shell command, which Kaldi runs in the working directory.
  void consider_command(std::string_view command);

  // Whether no further path can change the choice.
  bool is_certain() const { return found_in_own_ || own_.empty(); }
  // Empty for the working directory.
  std::filesystem::path path() const { return found_elsewhere_ && !found_in_own_ ? std::filesystem::path() : own_; }

 private:
  std::filesystem::path own_;
  bool found_in_own_ = false, found_elsewhere_ = false;
};

// ~/ is the home folder, and a backslash may be Windows' separator.
std::filesystem::path resolve_path(const std::string& written, const std::filesystem::path& base);

// "a/wav.ark" for "a/wav.ark:57", and "x.mat" for "x.mat[0:9]".
std::string_view archive_of(std::string_view place);

}  // namespace ds::data
