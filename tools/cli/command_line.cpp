#include "tools/cli/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tools/cli/console.h"

namespace ds::cli {
namespace {

constexpr const char* kDefaultTrace = "dsengine-trace.json";

void add_forms(OptionList& options, Syntax& syntax) {
  for (const Option& option : options) {
    const bool is_flag = option.kind() == Option::Kind::flag, is_list = option.kind() == Option::Kind::list;
    syntax.push_back({"--" + option.name(), is_flag ? Takes::nothing : is_list ? Takes::values : Takes::value});
    if (is_flag) syntax.push_back({"--no-" + option.name(), Takes::nothing});
  }
}

// Most often an unset shell variable.
void refuse_empty_values(const Argument& argument) {
  if (std::count(argument.values.begin(), argument.values.end(), "") > 0)
    fail<UsageError>("{} was given an empty value", argument.spelling);
}

std::string help_entry(const Option& option) {
  const bool is_flag = option.kind() == Option::Kind::flag;
  std::string usage = fmt::format("--{}{}", is_flag ? "[no-]" : "", option.name());
  if (!is_flag) usage += fmt::format(" {}{}", option.placeholder(), option.kind() == Option::Kind::list ? "..." : "");
  const std::string value = option.text();
  return help_row(usage, option.help() + (value.empty() ? "" : fmt::format(" [{}]", value)));
}

std::string help_groups(OptionList& options) {
  std::string text;
  std::vector<std::string> groups;
  for (const Option& option : options) {
    if (std::find(groups.begin(), groups.end(), option.group()) == groups.end()) groups.push_back(option.group());
  }
  for (const std::string& group : groups) {
    text += fmt::format("\n{}:\n", group);
    for (const Option& option : options) text += option.group() == group ? help_entry(option) : "";
  }
  return text;
}

}  // namespace

std::string help_row(const std::string& usage, const std::string& meaning) {
  constexpr size_t kColumn = 32;
  if (usage.size() < kColumn) return fmt::format("  {:<{}}{}\n", usage, kColumn, meaning);
  return fmt::format("  {}\n  {:<{}}{}\n", usage, "", kColumn, meaning);
}

void GeneralOptions::describe(OptionList& list) {
  list.group("Existing files");
  list.add("overwrite", overwrite, "Let an output replace a file, unless that is an input");
}

Syntax syntax_of(OptionList& options) {
  Syntax syntax;
  add_forms(options, syntax);
  GeneralOptions general;
  OptionList general_list;
  general.describe(general_list);
  add_forms(general_list, syntax);
  // The trace's path needs its "=": a word that followed could be a manifest, which the trace would replace.
  for (const char* flag : {"--help", "-h", "--version", "--profile"}) syntax.push_back({flag, Takes::nothing});
  if (options.contains("config")) {
    for (const char* flag : kRecipeFlags) syntax.push_back({flag});
  }
  return syntax;
}

void set_options(const std::vector<Argument>& arguments, OptionList& options) {
  for (Option& option : options) {
    const Form form{"--" + option.name()}, negation{"--no-" + option.name()};
    std::vector<std::string> values;
    for (const Argument& argument : arguments) {
      if (form.matches(argument.spelling)) {
        refuse_empty_values(argument);
        values.insert(values.end(), argument.values.begin(), argument.values.end());
      } else if (option.kind() == Option::Kind::flag && negation.matches(argument.spelling)) {
        if (argument.text() != "true") fail<UsageError>("{} takes no value", argument.spelling);
        values.emplace_back("false");
      }
    }
    if (!values.empty()) set_option(option, option.kind() == Option::Kind::list ? values : std::vector{values.back()});
  }
}

void take_operands(const std::vector<Argument>& arguments, Operands* operands) {
  for (const Argument& argument : arguments) {
    if (!argument.spelling.empty()) continue;
    if (operands == nullptr)
      fail<UsageError>("unexpected argument \"{}\"; every value follows an option", argument.text());
    operands->words.push_back(argument.text());
  }
}

CommandLine::CommandLine(std::string program, std::vector<std::string> words)
    : program_(std::move(program)), words_(std::move(words)) {
  OptionList none, list;
  general_.describe(list);
  const std::vector<Argument> arguments = skim(syntax_of(none));
  set_options(arguments, list);
  for (const Argument& argument : arguments) {
    if (argument.spelling == "--help" || argument.spelling == "-h") general_.help = true;
    if (argument.spelling == "--version") general_.version = true;
    if (argument.spelling != "--profile") continue;
    refuse_empty_values(argument);
    general_.trace = argument.text() == "true" ? kDefaultTrace : argument.text();
  }
  if (general_.help || general_.version) general_.trace.reset();
}

std::vector<Argument> CommandLine::read(const Syntax& all) const {
  std::vector<Argument> arguments = skim(all);
  for (const Argument& argument : arguments) {
    if (!argument.spelling.empty() && find_form(all, argument.spelling) == nullptr) refuse_unknown(argument, all);
  }
  return arguments;
}

bool CommandLine::answer(OptionList& options, const std::string& description, const Operands* operands,
                         const std::string& more_help) const {
  if (general_.version) {
    print_result(program_ + " " DS_VERSION "\n");
  } else if (general_.help) {
    GeneralOptions general = general_;
    OptionList general_list;
    general.describe(general_list);
    print_result(fmt::format(
        "Usage: {} [OPTION...]{}\n{}\nThe values in force are in brackets. --help prints this and --version the "
        "version.\n{}{}\nProfiling:\n{}{}",
        program_, operands != nullptr ? ' ' + operands->usage : "", description, help_groups(options),
        help_groups(general_list),
        help_row("--profile[=FILE]",
                 fmt::format("At the end, print the time in each op and write a Chrome trace [{}]", kDefaultTrace)),
        more_help));
  }
  return general_.version || general_.help;
}

bool CommandLine::parse(OptionList& options, const std::string& description, Operands* operands) const {
  if (answer(options, description, operands)) return false;
  const std::vector<Argument> arguments = read(syntax_of(options));
  take_operands(arguments, operands);
  set_options(arguments, options);
  return true;
}

}  // namespace ds::cli
