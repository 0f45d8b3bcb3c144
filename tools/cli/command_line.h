#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/options.h"

namespace ds::cli {

// Every program takes it. It is in no OptionList, so no recipe can give it, and no run or rank is told apart by it.
constexpr const char* kOverwrite = "--overwrite";

// The words that follow no option, for a program that takes any. After "--" every word is one.
struct Operands {
  std::string usage;  // as --help shows them, such as "AUDIO..."
  std::vector<std::string> words;
};

class CommandLine {
 public:
  CommandLine(std::string program, std::vector<std::string> words)
      : program_(std::move(program)), words_(std::move(words)) {}

  const std::vector<std::string>& words() const { return words_; }
  CommandLine with_words(std::vector<std::string> words) const { return {program_, std::move(words)}; }

  // The last value of --name, for the options that decide which others exist.
  std::optional<std::string> peek(const std::string& name) const;
  // Sets each option that was given; of a repeated one the last counts. Returns false if it printed the help or the
  // version instead. With `settle`, the help shows the options as they are once they are set and that has run.
  bool parse(OptionList& options, const std::string& description, Operands* operands = nullptr,
             const std::string& more_help = "", const std::function<void()>& settle = nullptr) const;

 private:
  std::string program_;
  std::vector<std::string> words_;
};

// An entry of --help.
std::string help_row(const std::string& usage, const std::string& meaning);

}  // namespace ds::cli
