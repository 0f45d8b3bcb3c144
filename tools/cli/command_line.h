#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "common/options.h"
#include "tools/cli/syntax.h"

namespace ds::cli {

// What names a recipe, in a program that has --config. A later one overrides an earlier, wherever it stands:
// deepspeech.pytorch's two, EEND_PyTorch's, ours, and ESPnet's two.
inline constexpr std::array kRecipeFlags = {"+configs", "+experiment", "-c", "--config", "--config2", "--config3"};

// The words that follow no option, for a program that takes any. After "--" every word is one.
struct Operands {
  std::string usage;  // as --help shows them, such as "AUDIO..."
  std::vector<std::string> words;
};

// What every program takes. It is kept apart from a program's own options, so no recipe can give it, and no run or rank
// is told apart by it.
struct GeneralOptions {
  bool overwrite = false, help = false, version = false;
  std::optional<std::string> trace;  // of --profile

  void describe(OptionList& list);
};

class CommandLine {
 public:
  CommandLine(std::string program, std::vector<std::string> words);

  const GeneralOptions& general() const { return general_; }

  // Sets each option that was given. Returns false if it printed the help or the version instead.
  bool parse(OptionList& options, const std::string& description, Operands* operands = nullptr) const;

  // The steps of parse(), for a program that takes more than its own options.
  std::vector<Argument> skim(const Syntax& some) const { return split_words(words_, some); }
  // Refuses an option that `all` lacks.
  std::vector<Argument> read(const Syntax& all) const;
  // Prints the help or the version, and returns whether either was asked for.
  bool answer(OptionList& options, const std::string& description, const Operands* operands,
              const std::string& more_help = "") const;

 private:
  std::string program_;
  std::vector<std::string> words_;
  GeneralOptions general_;
};

// The forms of a program's options, and of the general ones.
Syntax syntax_of(OptionList& options);

// Of a repeated option the last counts, and a list takes all. Arguments that name none of `options` are passed over.
void set_options(const std::vector<Argument>& arguments, OptionList& options);
// Refuses them if `operands` is null.
void take_operands(const std::vector<Argument>& arguments, Operands* operands);

// An entry of --help.
std::string help_row(const std::string& usage, const std::string& meaning);

}  // namespace ds::cli
