#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/options.h"

namespace ds::cli {

// An option and its value, as a command line or a configuration file has them.
struct Argument {
  std::string spelling;  // "--batch-size", "batch_size" or "data.batch_size"; empty for a word that follows no option
  std::vector<std::string> values;
  std::string file;  // empty on the command line
  int line = 0;

  std::string name() const;
  // Its values, with commas between.
  std::string text() const;
  // For the start of a message: "train.yaml line 3: ", or nothing.
  std::string where() const { return file.empty() ? "" : fmt::format("{} line {}: ", file, line); }
};

// Without leading dashes, and with dashes for underscores: people write hidden_size and --hidden-size alike.
std::string plain_name(std::string_view spelling);

// The option of that plain name, or null.
Option* find_option(OptionList& options, std::string_view name);

void set_option(Option& option, const std::vector<std::string>& values);

}  // namespace ds::cli
