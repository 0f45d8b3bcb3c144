#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds::cli {

// The words that follow no option, for a program that takes any. After "--" every word is one.
struct Operands {
  std::string usage;  // as --help shows them, such as "AUDIO..."
  std::vector<std::string> words;
};

class CommandLine {
 public:
  CommandLine(std::string program, std::vector<std::string> words)
      : program_(std::move(program)), words_(std::move(words)) {}

  // The values of --name, or the last of them, for the options that decide which others exist.
  std::vector<std::string> peek_all(const std::string& name) const;
  std::optional<std::string> peek(const std::string& name) const;
  // Sets each option that was given; of a repeated one the last counts. Returns false if it printed the help or the
  // version instead.
  bool parse(OptionList& options, const std::string& description, Operands* operands = nullptr) const;

 private:
  std::string program_;
  std::vector<std::string> words_;
};

}  // namespace ds::cli
