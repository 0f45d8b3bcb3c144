#include "tools/cli/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/strings.h"
#include "tools/cli/brief_help.h"
#include "tools/cli/console.h"

namespace ds::cli {
namespace {

constexpr const char* kCompletion =
#include "completion.sh.inc"
    ;
constexpr const char* kDefaultTrace = "dsengine-trace.json";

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

std::string brief_text(const BriefHelp& brief, OptionList& options, OptionList& general) {
  std::string text = "\nExamples:\n";
  for (const std::string_view example : split(brief.examples, '\n'))
    text += fmt::format("  {} {}\n", brief.program, example);
  text += "\nThe usual options, with the values in force in brackets:\n";
  for (const std::string_view word : split(brief.options, ' ')) {
    const std::string name(word);
    text += help_entry((general.contains(name) ? general : options).at(name));
  }
  return text + "\n--help-all lists every option.\n";
}

}  // namespace

std::string help_row(const std::string& usage, const std::string& meaning) {
  constexpr size_t kColumn = 32;
  if (usage.size() < kColumn) return fmt::format("  {:<{}}{}\n", usage, kColumn, meaning);
  return fmt::format("  {}\n  {:<{}}{}\n", usage, "", kColumn, meaning);
}

void set_options(const std::vector<Argument>& arguments, OptionList& options, Operands* operands) {
  for (const Argument& argument : arguments) {
    if (!argument.spelling.empty()) continue;
    if (operands == nullptr)
      fail<UsageError>("unexpected argument \"{}\"; every value follows an option", argument.text());
    operands->words.push_back(argument.text());
  }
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

CommandLine::CommandLine(std::string program, std::vector<std::string> words)
    : program_(std::move(program)), words_(std::move(words)) {
  general_.group("Existing files");
  general_.add("overwrite", overwrite_, "Let an output replace a file, unless that is an input");
  OptionList none;
  Operands others;
  const std::vector<Argument> arguments = split(syntax_of(none));
  set_options(arguments, general_, &others);
  for (const Argument& argument : arguments) {
    whole_help_ = whole_help_ || Form{"--help-all"}.matches(argument.spelling);
    completion_ = completion_ || argument.spelling == "--completion";
    help_ = help_ || whole_help_ || argument.spelling == "--help" || argument.spelling == "-h";
    version_ = version_ || argument.spelling == "--version";
    if (argument.spelling != "--profile") continue;
    refuse_empty_values(argument);
    trace_ = argument.text() == "true" ? kDefaultTrace : argument.text();
  }
  if (help_ || version_ || completion_) trace_.clear();
}

Syntax CommandLine::syntax_of(OptionList& options) const {
  Syntax syntax;
  for (OptionList* list : {&options, &general_}) {
    for (const Option& option : *list) {
      const bool is_flag = option.kind() == Option::Kind::flag, is_list = option.kind() == Option::Kind::list;
      syntax.push_back({"--" + option.name(), is_flag ? Takes::nothing : is_list ? Takes::values : Takes::value});
      if (is_flag) syntax.push_back({"--no-" + option.name(), Takes::nothing});
    }
  }
  // The trace's path needs its "=": a word that followed could be a manifest, which the trace would replace.
  for (const char* flag : {"--help", "-h", "--help-all", "--completion", "--version", "--profile"})
    syntax.push_back({flag, Takes::nothing});
  if (options.contains("config")) syntax.insert(syntax.end(), kRecipeFlags.begin(), kRecipeFlags.end());
  return syntax;
}

bool CommandLine::answer(OptionList& options, const std::string& description, const Operands* operands,
                         const std::string& more_help) const {
  if (version_) print_result(program_ + " " DS_VERSION "\n");
  if (completion_) print_result(kCompletion);
  if (version_ || completion_ || !help_) return version_ || completion_;
  const std::string usage = fmt::format("Usage: {} [OPTION...]{}\n{}\n", program_,
                                        operands != nullptr ? ' ' + operands->usage : "", description);
  if (const std::optional<BriefHelp> brief = brief_help_of(program_); brief && !whole_help_) {
    print_result(usage + brief_text(*brief, options, general_));
    return true;
  }
  const std::string profile =
      fmt::format("At the end, print the time in each op and write a Chrome trace [{}]", kDefaultTrace);
  print_result(fmt::format("{}The values in force are in brackets.\n{}{}\nOthers:\n{}{}{}{}", usage,
                           help_groups(options), help_groups(general_), help_row("--profile[=FILE]", profile),
                           help_row("--completion", "Print a script that makes bash complete these programs' options"),
                           help_row("--version", "Print the version"), more_help));
  return true;
}

bool CommandLine::parse(OptionList& options, const std::string& description, Operands* operands) const {
  if (answer(options, description, operands)) return false;
  const Syntax syntax = syntax_of(options);
  const std::vector<Argument> arguments = split(syntax);
  require_known(arguments, syntax);
  set_options(arguments, options, operands);
  return true;
}

}  // namespace ds::cli
