// One description of a setting serves the command line, recipes, --help and model files. A struct of settings has a
// `void describe(OptionList&)` that binds each field to its public name; the field's initialiser is the default.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/error.h"

namespace ds {

// Option names and their values as text, as model files store them.
using Settings = std::map<std::string, std::string>;

class Option {
 public:
  enum class Kind {
    value,
    flag,  // --name and --no-name
    list,  // takes several words
  };

  // Inclusive bounds on a number, or on each number of a list.
  Option& within(double low, double high);
  Option& at_least(double low) { return within(low, std::numeric_limits<double>::max()); }
  // Says when the option has any effect, so that giving it at another time earns a warning.
  Option& only_with(std::string condition, std::function<bool()> holds);
  // For leave to do something risky, which a borrowed recipe must not be able to give.
  Option& command_line_only();

  const std::string& name() const { return name_; }
  const std::string& help() const { return help_; }
  const std::string& group() const { return group_; }
  // What --help shows in place of the value, such as INT or gru|lstm|rnn.
  const std::string& placeholder() const { return placeholder_; }
  Kind kind() const { return kind_; }
  bool given() const { return given_; }
  bool is_command_line_only() const { return command_line_only_; }

  // The current value, in a form that set() reads back exactly. A list's words are joined by newlines.
  std::string text() const { return format_(); }
  // Throws UsageError with the option's name, the value and what would have been accepted.
  void set(const std::string& text);

 private:
  friend class OptionList;

  std::string name_, help_, group_, placeholder_;
  Kind kind_ = Kind::value;
  bool given_ = false, command_line_only_ = false;
  double low_ = std::numeric_limits<double>::lowest();
  double high_ = std::numeric_limits<double>::max();
  std::function<void(const Option&, const std::string&)> parse_;
  std::function<std::string()> format_;
  std::vector<std::pair<std::string, std::function<bool()>>> conditions_;
};

// Refers to the fields that it binds, and must not outlive them.
class OptionList {
 public:
  // The --help heading of the options added from here on.
  void group(std::string heading) { group_ = std::move(heading); }

  Option& add(std::string name, bool& field, std::string help);
  Option& add(std::string name, int& field, std::string help);
  Option& add(std::string name, int64_t& field, std::string help);
  Option& add(std::string name, double& field, std::string help);
  Option& add(std::string name, std::string& field, std::string help);
  Option& add(std::string name, std::vector<std::string>& field, std::string help);
  // Written with commas: 32,32.
  Option& add(std::string name, std::vector<int>& field, std::string help);

  // One of `choices`, by its index.
  Option& add_index(std::string name, std::function<size_t()> get, std::function<void(size_t)> set,
                    std::vector<std::string> choices, std::string help);
  // `choices` names the enumerators in order, from 0.
  template <class Enum>
  // NOLINTNEXTLINE(performance-unnecessary-value-param): clang-tidy 14 misses moves in a template
  Option& add_choice(std::string name, Enum& field, std::vector<std::string> choices, std::string help) {
    return add_index(
        std::move(name), [&field] { return static_cast<size_t>(field); },
        [&field](size_t index) { field = static_cast<Enum>(index); }, std::move(choices), std::move(help));
  }

  // Throws UsageError for an unknown name, suggesting the nearest one.
  Option& at(const std::string& name);
  bool contains(const std::string& name) const;

  Settings settings() const;
  // Only those that were set.
  Settings given_settings() const;
  void apply(const Settings& settings);
  // Changes what the options are when they are not given. Names that the list lacks are passed over.
  void apply_defaults(const Settings& settings);
  void warn_about_unused(const Warn& warn) const;

  auto begin() { return options_.begin(); }
  auto end() { return options_.end(); }

 private:
  Option& add_option(std::string name, std::string placeholder, std::string help);
  template <class Number>
  Option& add_number(std::string name, Number& field, std::string help);

  std::deque<Option> options_;
  std::string group_ = "Options";
};

// The settings of a struct with a describe() method.
template <class Options>
Settings settings_of(Options options) {
  OptionList list;
  options.describe(list);
  return list.settings();
}

template <class Options>
void apply_settings(Options& options, const Settings& settings) {
  OptionList list;
  options.describe(list);
  list.apply(settings);
}

// A struct's defaults, overlaid with what a model file stores and then with those of `given` that the struct has.
template <class Options>
Options overlay(const Settings& stored, const Settings& given) {
  Options options;
  OptionList list;
  options.describe(list);
  list.apply(stored);
  for (const auto& [name, text] : given) {
    if (list.contains(name)) list.at(name).set(text);
  }
  return options;
}

}  // namespace ds
