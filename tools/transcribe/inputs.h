#pragma once

#include <cstdio>
#include <dsengine/dsengine.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ds::cli {

// A pipe's bytes in a file with no name, which can be read twice and is gone when the process is.
class Spool {
 public:
  // "-" is standard input.
  explicit Spool(const std::string& pipe);

  std::string path() const;

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

struct Input {
  std::string file;            // as the user would name it
  std::filesystem::path stem;  // with the folders that lie between it and a folder that was given
  std::shared_ptr<const Spool> spool;
  std::optional<dsengine::Audio> audio;
  std::string problem;  // why there is no audio

  std::string name() const { return file == "-" ? "standard input" : file; }
  // A message of the library's, so that it names this input.
  std::string named(std::string message) const;
};

// Each operand is a file, a pipe, "-" or a folder, whose audio files are taken at any depth and in order.
std::vector<Input> open_inputs(const std::vector<std::string>& operands);

}  // namespace ds::cli
