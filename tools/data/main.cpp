#include <fmt/ranges.h>

#include <string_view>

#include "common/spelling.h"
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

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  for (const Command& command : kCommands) names.emplace_back(command.name);
  return names;
}

void show_help_or_refuse(const CommandLine& command_line) {
  OptionList none;
  const std::string description = "Prepares data. The first word is a command, which has its own --help:";
  if (command_line.answer(none, description + command_list(), nullptr)) return;
  const std::vector<Argument> words = command_line.split({});
  fail<UsageError>("the first word must be a command: {}{}", fmt::join(command_names(), ", "),
                   did_you_mean(words.empty() || !words[0].spelling.empty() ? "" : words[0].text(), command_names()));
}

int dispatch(int argc, char** argv) {
  const std::string_view first = argc > 1 ? argv[1] : "";
  for (const Command& command : kCommands) {
    if (first == command.name)
      return run_program(fmt::format("dsengine-data {}", first).c_str(), argc - 1, argv + 1, command.run);
  }
  return run_program("dsengine-data", argc, argv, show_help_or_refuse);
}

}  // namespace
}  // namespace ds::cli

int main(int argc, char** argv) { return ds::cli::dispatch(argc, argv); }
