// The commands of dsengine-data. Each gets the words after its name.
#pragma once

#include "tools/cli/command_line.h"

namespace ds::cli {

void align_command(const CommandLine& command_line);
void check_command(const CommandLine& command_line);
void lm_command(const CommandLine& command_line);
void pack_command(const CommandLine& command_line);
void simulate_command(const CommandLine& command_line);
void tokenizer_command(const CommandLine& command_line);

}  // namespace ds::cli
