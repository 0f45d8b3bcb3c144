#include "tools/cli/syntax.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "common/spelling.h"

namespace ds::cli {
namespace {

// CLI11 reads --name= as --name, and would take the next word for its value. No word can hold this character.
constexpr char kEmptyValue = '\0';

std::string key_of(const std::string& word) { return word.substr(0, word.find('=')); }

bool is_keyed(const std::string& word, const Syntax& syntax) {
  return key_of(word) != word && find_form(syntax, key_of(word)) != nullptr;
}

// A word that CLI11 has passed over: an unknown option, a key=value word or an operand.
Argument stray_argument(const std::string& word, const Syntax& syntax) {
  const std::string key = key_of(word);
  if (word.starts_with('-') && word != "-") return {.spelling = key};
  if (!is_keyed(word, syntax)) return {.values = {word}};
  return {.spelling = key, .values = {word.substr(key.size() + 1)}};
}

void add_use(const std::string& spelling, std::vector<std::string> values, const Syntax& syntax,
             std::vector<Argument>& arguments) {
  std::string& first = values.front();
  if (first.starts_with('-') && find_form(syntax, key_of(first)) != nullptr)
    fail<UsageError>("{} needs a value", spelling);
  if (!spelling.starts_with("--") && first.starts_with('=')) first.erase(0, 1);  // -c=FILE
  std::erase(first, kEmptyValue);
  arguments.push_back({.spelling = spelling, .values = {first}});
  // A key=value word ends a list.
  auto word = values.begin() + 1;
  for (; word != values.end() && !is_keyed(*word, syntax); ++word) arguments.back().values.push_back(*word);
  for (; word != values.end(); ++word) arguments.push_back(stray_argument(*word, syntax));
}

}  // namespace

bool Form::matches(std::string_view typed) const {
  const size_t dashes = typed.find_first_not_of('-');
  return dashes == spelling.find_first_not_of('-') && (dashes == 0 || typed[dashes] != '+') &&
         plain_name(typed) == plain_name(spelling);
}

const Form* find_form(const Syntax& syntax, std::string_view typed) {
  const auto found = std::find_if(syntax.begin(), syntax.end(), [&](const Form& form) { return form.matches(typed); });
  return found == syntax.end() ? nullptr : &*found;
}

std::vector<Argument> split_words(const std::vector<std::string>& words, const Syntax& syntax) {
  CLI::App app;
  app.allow_extras()->set_help_flag();
  std::vector<Argument> arguments;
  size_t strays = 0;
  const auto add_strays = [&] {
    for (const auto all = app.remaining(); strays < all.size(); ++strays)
      arguments.push_back(stray_argument(all[strays], syntax));
  };
  // CLI11 never sees "--", which after a list would end only the list.
  auto end = std::find(words.begin(), words.end(), "--");
  std::vector<std::string> reversed(std::make_reverse_iterator(end), words.rend());
  // It is told only of the forms that are used, as they are spelt there.
  for (std::string& word : reversed) {
    const std::string spelling = key_of(word);
    const Form* form = word.starts_with('-') ? find_form(syntax, spelling) : nullptr;
    if (form != nullptr && word == spelling + '=') word += kEmptyValue;
    if (form == nullptr || app.get_option_no_throw(spelling) != nullptr) continue;
    const CLI::callback_t on_use = [&, spelling](const CLI::results_t& values) {
      add_strays();
      add_use(spelling, values, syntax, arguments);
      return true;
    };
    CLI::Option* option = app.add_option(spelling, on_use)->take_all()->trigger_on_parse();
    if (form->takes == Takes::nothing) option->expected(0);
    if (form->takes == Takes::optional_value) option->expected(0, 1);
    if (form->takes == Takes::values) option->expected(1, -1)->allow_extra_args();
  }
  try {
    app.parse(std::move(reversed));
  } catch (const CLI::ArgumentMismatch&) {
    fail<UsageError>("{} needs a value", *std::prev(end));
  }
  add_strays();
  if (end == words.end()) return arguments;
  for (auto operand = std::next(end); operand != words.end(); ++operand) arguments.push_back({.values = {*operand}});
  return arguments;
}

void refuse_unknown(const Argument& argument, const Syntax& syntax) {
  const bool in_file = !argument.file.empty(), has_section = argument.name().find('.') != std::string::npos;
  if (!in_file && argument.spelling.starts_with('-') && !argument.spelling.starts_with("--"))
    fail<UsageError>("unexpected argument \"{}\"; options start with two dashes", argument.spelling);
  const std::string word = has_section ? argument.spelling : "--" + argument.name();
  std::vector<std::string> known(syntax.size());
  std::transform(syntax.begin(), syntax.end(), known.begin(), [](const Form& form) { return form.spelling; });
  const std::string meant = nearest_option(word, known);
  if (in_file && meant == word) fail<UsageError>("{}only the command line can give {}", argument.where(), word);
  std::string hint = in_file && has_section ? "; recipes have no sections but simulate" : "";
  if (!meant.empty()) hint = fmt::format("; did you mean {}?", meant);
  fail<UsageError>("{}unknown option {}{}", argument.where(), in_file ? word : argument.spelling, hint);
}

void require_known(const std::vector<Argument>& arguments, const Syntax& syntax) {
  for (const Argument& argument : arguments) {
    if (!argument.spelling.empty() && find_form(syntax, argument.spelling) == nullptr) refuse_unknown(argument, syntax);
  }
}

}  // namespace ds::cli
