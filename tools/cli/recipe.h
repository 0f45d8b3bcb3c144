#pragma once

#include <vector>

#include "tools/cli/argument.h"
#include "tools/cli/command_line.h"

namespace ds::cli {

// The contents of the YAML files that the command line names, in the order that they apply. A name that is no file is
// looked for among the installed recipes. A section `simulate:` sets --simulate, and its keys are the --simulate-*
// options; the keys of any other section are `section.key`. Errors are UsageErrors that name the file and the line.
std::vector<Argument> read_recipes(const CommandLine& command_line);

// Adds --config, so that --help shows it.
void describe_recipes(OptionList& list, std::string& field);

}  // namespace ds::cli
