#pragma once

#include <string>
#include <vector>

#include "common/options.h"
#include "tools/cli/syntax.h"

namespace ds::cli {

// What names a recipe, in a program that has --config. A later one overrides an earlier, wherever it stands:
// deepspeech.pytorch's two, EEND_PyTorch's, ours, and ESPnet's two.
inline const Syntax kRecipeFlags = {{"+configs"}, {"+experiment"}, {"-c"}, {"--config"}, {"--config2"}, {"--config3"}};

// The words that follow no option, for a program that takes any. After "--" every word is one.
struct Operands {
  std::string usage;  // as --help shows them, such as "AUDIO..."
  std::vector<std::string> words;
};

class CommandLine {
 public:
  CommandLine(std::string program, std::vector<std::string> words);
  CommandLine(const CommandLine&) = delete;
  CommandLine& operator=(const CommandLine&) = delete;

  bool overwrites() const { return overwrite_; }
  bool asks_for_help() const { return help_; }
  // Where --profile is to write; empty without it.
  const std::string& trace() const { return trace_; }

  // Sets each option that was given. Returns false if it printed the help or the version instead.
  bool parse(OptionList& options, const std::string& description, Operands* operands = nullptr) const;

  // The steps of parse(), for a program that takes more than its own options.
  Syntax syntax_of(OptionList& options) const;
  std::vector<Argument> split(const Syntax& syntax) const { return split_words(words_, syntax); }
  // Prints the help or the version, and returns whether either was asked for.
  bool answer(OptionList& options, const std::string& description, const Operands* operands,
              const std::string& more_help = "") const;

 private:
  std::string program_;
  std::vector<std::string> words_;
  // What every program takes. It is apart from a program's own options, so no recipe can give it, and no run or rank
  // is told apart by it.
  mutable OptionList general_;
  bool overwrite_ = false, help_ = false, whole_help_ = false, version_ = false, completion_ = false;
  std::string trace_;
};

// Of a repeated option the last counts, and a list takes all. Refuses operands if `operands` is null.
void set_options(const std::vector<Argument>& arguments, OptionList& options, Operands* operands);

// An entry of --help.
std::string help_row(const std::string& usage, const std::string& meaning);

}  // namespace ds::cli
