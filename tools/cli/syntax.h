// The one place where a command line's words are told apart. CLI11 does it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/cli/argument.h"

namespace ds::cli {

enum class Takes {
  nothing,  // but for what follows an "="; without that its value is "true"
  value,
  optional_value,
  values,
};

// One way to write an option. A spelling without dashes is written key=value, as Hydra has it.
struct Form {
  std::string spelling;
  Takes takes = Takes::value;

  // Underscores may stand for the dashes in a name.
  bool matches(std::string_view typed) const;
};

// Of two forms that match, the first counts.
using Syntax = std::vector<Form>;

const Form* find_form(const Syntax& syntax, std::string_view typed);

// The arguments, in their order. An option that `syntax` lacks comes without values, so a part of the syntax is enough
// to look for some options. After "--" no word is an option. Throws UsageError where a value is missing.
std::vector<Argument> split_words(const std::vector<std::string>& words, const Syntax& syntax);

// Throws UsageError, with the form that was likely meant.
[[noreturn]] void refuse_unknown(const Argument& argument, const Syntax& syntax);
// The same for the first of them that `syntax` lacks, if there is one.
void require_known(const std::vector<Argument>& arguments, const Syntax& syntax);

}  // namespace ds::cli
