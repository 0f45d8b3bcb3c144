#include <string_view>

#include "tools/cli/program.h"
#include "tools/data/commands.h"

namespace ds::cli {
namespace {

struct Command {
  std::string_view name, summary;
  void (*run)(const CommandLine&);
};

constexpr Command kCommands[] = {
    {"align", "Cut long recordings with rough text into a training manifest", align_command},
    {"check", "List the bad rows of manifests, and what the rest hold", check_command},
    {"lm", "Build an n-gram language model from transcripts and text", lm_command},
    {"pack", "Write manifests as WebDataset shards", pack_command},
    {"simulate", "Mix single speakers into conversations, for diarization", simulate_command},
    {"tokenizer", "Learn a SentencePiece model from transcripts", tokenizer_command},
};

std::string command_list() {
  std::string text;
  for (const Command& command : kCommands) text += fmt::format("\n  {:<12}{}", command.name, command.summary);
  return text;
}

void refuse(const CommandLine& /*command_line*/) {
  fail<UsageError>("the first word must be a command:{}", command_list());
}

void show_help(const CommandLine& command_line) {
  OptionList none;
  const std::string description = "Prepares data. The first word is a command, which has its own --help:";
  if (command_line.parse(none, description + command_list())) refuse(command_line);
}

int dispatch(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  for (const Command& command : kCommands) {
    if (first == command.name)
      return run_program(fmt::format("dsengine-data {}", first).c_str(), argc - 1, argv + 1, command.run);
  }
  const bool asks = first == "--help" || first == "-h" || first == "--version";
  return run_program("dsengine-data", argc, argv, asks ? show_help : refuse);
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::dispatch(argc, argv); }
