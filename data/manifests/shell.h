// What we ask of /bin/sh.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace ds::data {

// Runs a command in `folder` (the working directory if it is empty), with no input, and hands over its output as it
// comes. Throws if it fails, with its status and the end of its standard error.
void run_shell(const std::string& command, const std::filesystem::path& folder,
               const std::function<void(std::string_view)>& take);

// A new folder under $TMPDIR. A small process waits to remove it, so that it goes even if this one is killed.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  struct Janitor;

  std::filesystem::path path_;
  std::unique_ptr<Janitor> janitor_;
};

}  // namespace ds::data
