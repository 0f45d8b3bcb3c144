#include "tools/cli/command_line.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "tools/cli/console.h"
#include "tools/cli/profiling.h"

namespace ds::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  const std::string& name = option.name();
  if (option.kind() == Option::Kind::flag) return app.add_flag(fmt::format("--{0},!--no-{0}", name))->take_all();
  CLI::Option* declared = app.add_option("--" + name)->take_all();
  return option.kind() == Option::Kind::list ? declared->expected(1, -1)->allow_extra_args() : declared;
}

std::string help_entry(const Option& option) {
  const bool is_flag = option.kind() == Option::Kind::flag;
  std::string usage = fmt::format("--{}{}", is_flag ? "[no-]" : "", option.name());
  if (!is_flag) usage += fmt::format(" {}{}", option.placeholder(), option.kind() == Option::Kind::list ? "..." : "");
  const std::string value = option.text();
  return help_row(usage, option.help() + (value.empty() ? "" : fmt::format(" [{}]", value)));
}

std::string help_text(const std::string& usage, const std::string& description, OptionList& options) {
  std::string text =
      fmt::format("Usage: {}\n{}\nThe values in force are in brackets. --help prints this and --version the version.\n",
                  usage, description);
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

[[noreturn]] void refuse(const std::string& word, OptionList& options) {
  if (word.starts_with("--overwrite=")) fail<UsageError>("--overwrite takes no value");
  if (word.starts_with("--")) options.at(word.substr(2, word.find('=') - 2));  // throws, with a suggestion
  if (word.starts_with('-')) fail<UsageError>("unexpected argument \"{}\"; options start with two dashes", word);
  fail<UsageError>("unexpected argument \"{}\"; every value follows an option", word);
}

}  // namespace

std::string help_row(const std::string& usage, const std::string& meaning) {
  constexpr size_t kColumn = 32;
  if (usage.size() < kColumn) return fmt::format("  {:<{}}{}\n", usage, kColumn, meaning);
  return fmt::format("  {}\n  {:<{}}{}\n", usage, "", kColumn, meaning);
}

std::optional<std::string> CommandLine::peek(const std::string& name) const {
  const std::string flag = "--" + name;
  std::optional<std::string> value;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] == flag && i + 1 < words_.size()) value = words_[i + 1];
    if (words_[i].starts_with(flag + '=')) value = words_[i].substr(flag.size() + 1);
  }
  return value;
}

bool CommandLine::parse(OptionList& options, const std::string& description, Operands* operands,
                        const std::string& more_help, const std::function<void()>& settle) const {
  CLI::App app;
  app.allow_extras();
  app.set_version_flag("--version", program_ + " " DS_VERSION);
  std::vector<std::pair<Option*, CLI::Option*>> bound;
  for (Option& option : options) bound.emplace_back(&option, declare(app, option));
  const auto options_end = operands != nullptr ? std::find(words_.begin(), words_.end(), "--") : words_.end();
  const auto print_help = [&] {
    const std::string usage = program_ + " [OPTION...]" + (operands != nullptr ? ' ' + operands->usage : "");
    const std::string overwrite_help = help_row(kOverwrite, "Let an output replace a file, unless that is an input");
    print_result(help_text(usage, description, options) + "\nExisting files:\n" + overwrite_help + profile_help() +
                 more_help);
    return false;
  };
  bool wants_help = false;
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(options_end), words_.rend()));
  } catch (const CLI::CallForHelp&) {
    if (!settle) return print_help();
    wants_help = true;
  } catch (const CLI::CallForVersion& version) {
    print_result(std::string(version.what()) + '\n');
    return false;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view message = error.what();
    fail<UsageError>("{} needs a value", message.substr(0, message.find(':')));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word == kOverwrite) continue;
    if (operands == nullptr || (word.starts_with('-') && word != "-")) refuse(word, options);
    operands->words.push_back(word);
  }
  if (options_end != words_.end()) operands->words.insert(operands->words.end(), options_end + 1, words_.end());
  for (const auto& [option, parsed] : bound) {
    const std::vector<std::string>& values = parsed->results();
    if (values.empty()) continue;
    // Most often an unset shell variable.
    if (std::count(values.begin(), values.end(), "") > 0)
      fail<UsageError>("--{} was given an empty value", option->name());
    option->set(option->kind() == Option::Kind::list ? fmt::format("{}", fmt::join(values, "\n")) : values.back());
  }
  if (!wants_help) return true;
  settle();
  return print_help();
}

}  // namespace ds::cli
