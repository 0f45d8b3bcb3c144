#include "tools/cli/syntax.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <set>

#include "common/spelling.h"

namespace ds::cli {
namespace {

// CLI11 reads --name= as --name, and would take the next word for its value. No word can hold this character.
constexpr char kEmptyValue = '\0';

std::string key_of(const std::string& word) { return word.substr(0, word.find('=')); }

// Collects what CLI11 finds.
class Splitter {
 public:
  explicit Splitter(const Syntax& syntax) : syntax_(syntax) {
    app_.set_help_flag();
    app_.allow_extras();
  }

  std::vector<Argument> split(std::vector<std::string> words) {
    for (std::string& word : words) {
      const std::string spelling = key_of(word);
      const Form* form = word.starts_with('-') ? find_form(syntax_, spelling) : nullptr;
      if (form != nullptr && declared_.insert(spelling).second) declare(spelling, form->takes);
      if (form != nullptr && word == spelling + '=') word += kEmptyValue;
    }
    try {
      app_.parse(std::vector<std::string>(words.rbegin(), words.rend()));
    } catch (const CLI::ArgumentMismatch&) {
      fail<UsageError>("{} needs a value", words.back());
    }
    add_extras();
    return std::move(arguments_);
  }

 private:
  void declare(const std::string& spelling, Takes takes) {
    CLI::Option* option = app_.add_option(spelling, CLI::callback_t([this, spelling](const CLI::results_t& values) {
                                            add_option(spelling, values);
                                            return true;
                                          }));
    option->take_all()->trigger_on_parse();
    if (takes == Takes::nothing) option->expected(0);
    if (takes == Takes::optional_value) option->expected(0, 1);
    if (takes == Takes::values) option->expected(1, -1)->allow_extra_args();
  }

  void add_option(const std::string& spelling, std::vector<std::string> values) {
    add_extras();
    std::string& first = values.front();
    if (declared_.contains(key_of(first))) fail<UsageError>("{} needs a value", spelling);
    if (!spelling.starts_with("--") && first.starts_with('=')) first.erase(0, 1);  // -c=FILE
    std::erase(first, kEmptyValue);
    // A key=value word ends a list.
    const auto end = std::find_if(values.begin() + 1, values.end(), [&](const auto& word) { return is_keyed(word); });
    arguments_.push_back({.spelling = spelling, .values = {values.begin(), end}});
    std::for_each(end, values.end(), [&](const std::string& word) { add_extra(word); });
  }

  // The words that CLI11 has passed over since the last option.
  void add_extras() {
    const std::vector<std::string> extras = app_.remaining();
    for (; extras_added_ < extras.size(); ++extras_added_) add_extra(extras[extras_added_]);
  }

  void add_extra(const std::string& word) {
    const std::string key = key_of(word);
    if (word.starts_with('-') && word != "-") {
      arguments_.push_back({.spelling = key});
    } else if (is_keyed(word)) {
      arguments_.push_back({.spelling = key, .values = {word.substr(key.size() + 1)}});
    } else {
      arguments_.push_back({.values = {word}});
    }
  }

  bool is_keyed(const std::string& word) const {
    return key_of(word) != word && find_form(syntax_, key_of(word)) != nullptr;
  }

  const Syntax& syntax_;
  CLI::App app_;
  std::set<std::string> declared_;  // only the forms that are used, as they are spelt there
  std::vector<Argument> arguments_;
  size_t extras_added_ = 0;
};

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
  // To CLI11, a "--" after a list ends only the list.
  auto word = std::find(words.begin(), words.end(), "--");
  std::vector<Argument> arguments = Splitter(syntax).split({words.begin(), word});
  while (word != words.end() && ++word != words.end()) arguments.push_back({.values = {*word}});
  return arguments;
}

void refuse_unknown(const Argument& argument, const Syntax& syntax) {
  const bool in_file = !argument.file.empty(), has_section = argument.name().find('.') != std::string::npos;
  if (!in_file && argument.spelling.starts_with('-') && !argument.spelling.starts_with("--"))
    fail<UsageError>("unexpected argument \"{}\"; options start with two dashes", argument.spelling);
  const std::string word = has_section ? argument.spelling : "--" + argument.name();
  std::vector<std::string> known(syntax.size());
  std::transform(syntax.begin(), syntax.end(), known.begin(), [](const Form& form) { return form.spelling; });
  const std::string meant = nearest_spelling(word, known);
  if (in_file && meant == word) fail<UsageError>("{}only the command line can give {}", argument.where(), word);
  std::string hint = in_file && has_section ? "; recipes have no sections but simulate" : "";
  if (!meant.empty()) hint = fmt::format("; did you mean {}?", meant);
  fail<UsageError>("{}unknown option {}{}", argument.where(), in_file ? word : argument.spelling, hint);
}

}  // namespace ds::cli
