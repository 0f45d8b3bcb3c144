#include "common/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "common/spelling.h"
#include "common/strings.h"

namespace ds {
namespace {

template <class Number>
Number parse_number(const std::string& name, std::string_view text, double low, double high) {
  Number value{};
  const std::string_view digits = trim(text);
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, value);
  const auto number = static_cast<double>(value);
  if (result.ec == std::errc::result_out_of_range) fail<UsageError>("--{}: {} is out of range", name, digits);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(number)) {
    fail<UsageError>("--{} needs {}, not \"{}\"", name, std::is_integral_v<Number> ? "a whole number" : "a number",
                     text);
  }
  if (number >= low && number <= high) return value;
  if (high == std::numeric_limits<double>::max()) fail<UsageError>("--{} must be at least {}, not {}", name, low, text);
  fail<UsageError>("--{} must be from {} to {}, not {}", name, low, high, text);
}

}  // namespace

Option& Option::within(double low, double high) {
  low_ = low;
  high_ = high;
  return *this;
}

Option& Option::only_with(std::string condition, std::function<bool()> holds) {
  conditions_.emplace_back(std::move(condition), std::move(holds));
  return *this;
}

Option& Option::command_line_only() {
  command_line_only_ = true;
  return *this;
}

void Option::set(const std::string& text) {
  parse_(*this, text);
  given_ = true;
}

Option& OptionList::add_option(std::string name, std::string placeholder, std::string help) {
  if (contains(name)) fail("option --{} is declared twice", name);
  Option& option = options_.emplace_back();
  option.name_ = std::move(name);
  option.placeholder_ = std::move(placeholder);
  option.help_ = std::move(help);
  option.group_ = group_;
  return option;
}

template <class Number>
// NOLINTNEXTLINE(performance-unnecessary-value-param): clang-tidy 14 misses moves in a template
Option& OptionList::add_number(std::string name, Number& field, std::string help) {
  Option& option = add_option(std::move(name), std::is_integral_v<Number> ? "INT" : "NUMBER", std::move(help));
  option.format_ = [&field] { return fmt::format("{}", field); };
  option.parse_ = [&field](const Option& self, const std::string& text) {
    field = parse_number<Number>(self.name_, text, self.low_, self.high_);
  };
  return option;
}

Option& OptionList::add(std::string name, int& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, int64_t& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, double& field, std::string help) {
  return add_number(std::move(name), field, std::move(help));
}

Option& OptionList::add(std::string name, bool& field, std::string help) {
  Option& option = add_option(std::move(name), "", std::move(help));
  option.kind_ = Option::Kind::flag;
  option.format_ = [&field] { return field ? "true" : "false"; };
  option.parse_ = [&field](const Option& self, const std::string& text) {
    const std::string word = ascii_lower(text);
    const bool on = word == "true" || word == "yes" || word == "on" || word == "1";
    const bool off = word == "false" || word == "no" || word == "off" || word == "0";
    if (!on && !off) fail<UsageError>("--{} needs true or false, not \"{}\"", self.name_, text);
    field = on;
  };
  return option;
}

Option& OptionList::add(std::string name, std::string& field, std::string help) {
  Option& option = add_option(std::move(name), "TEXT", std::move(help));
  option.format_ = [&field] { return field; };
  option.parse_ = [&field](const Option& /*self*/, const std::string& text) { field = text; };
  return option;
}

Option& OptionList::add(std::string name, std::vector<std::string>& field, std::string help) {
  Option& option = add_option(std::move(name), "TEXT", std::move(help));
  option.kind_ = Option::Kind::list;
  option.format_ = [&field] { return fmt::format("{}", fmt::join(field, "\n")); };
  option.parse_ = [&field](const Option& /*self*/, const std::string& text) {
    const std::vector<std::string_view> words = split(text, '\n');
    field.assign(words.begin(), words.end());
  };
  return option;
}

Option& OptionList::add(std::string name, std::vector<int>& field, std::string help) {
  Option& option = add_option(std::move(name), "INT,...", std::move(help));
  option.format_ = [&field] { return fmt::format("{}", fmt::join(field, ",")); };
  option.parse_ = [&field](const Option& self, const std::string& text) {
    std::vector<int> numbers;
    for (const std::string_view item : split(text, ',')) {
      numbers.push_back(parse_number<int>(self.name_, item, self.low_, self.high_));
    }
    field = std::move(numbers);
  };
  return option;
}

Option& OptionList::add_index(std::string name, std::function<size_t()> get, std::function<void(size_t)> set,
                              std::vector<std::string> choices, std::string help) {
  Option& option = add_option(std::move(name), fmt::format("{}", fmt::join(choices, "|")), std::move(help));
  option.format_ = [get = std::move(get), choices] { return choices.at(get()); };
  option.parse_ = [set = std::move(set), choices = std::move(choices)](const Option& self, const std::string& text) {
    const auto found = std::find(choices.begin(), choices.end(), ascii_lower(text));
    if (found == choices.end()) {
      fail<UsageError>("--{} must be one of {}, not \"{}\"{}", self.name_, fmt::join(choices, ", "), text,
                       did_you_mean(text, choices));
    }
    set(static_cast<size_t>(found - choices.begin()));
  };
  return option;
}

bool OptionList::contains(const std::string& name) const {
  return std::any_of(options_.begin(), options_.end(), [&](const Option& option) { return option.name_ == name; });
}

Option& OptionList::at(const std::string& name) {
  for (Option& option : options_) {
    if (option.name_ == name) return option;
  }
  std::vector<std::string> names(options_.size());
  std::transform(options_.begin(), options_.end(), names.begin(), [](const Option& option) { return option.name_; });
  const std::string suggestion = nearest_option(name, names);
  if (suggestion.empty()) fail<UsageError>("unknown option --{}", name);
  fail<UsageError>("unknown option --{}; did you mean --{}?", name, suggestion);
}

Settings OptionList::settings() const {
  Settings all;
  for (const Option& option : options_) all[option.name_] = option.text();
  return all;
}

void OptionList::apply(const Settings& settings) {
  for (const auto& [name, text] : settings) at(name).set(text);
}

Settings OptionList::given_settings() const {
  Settings given;
  for (const Option& option : options_) {
    if (option.given_) given[option.name_] = option.text();
  }
  return given;
}

void OptionList::apply_defaults(const Settings& settings) {
  for (Option& option : options_) {
    const auto found = settings.find(option.name_);
    if (found != settings.end() && !option.given_) option.parse_(option, found->second);
  }
}

void OptionList::warn_about_unused(const Warn& warn) const {
  for (const Option& option : options_) {
    std::vector<std::string_view> unmet;
    for (const auto& [condition, holds] : option.conditions_) {
      if (option.given_ && !holds()) unmet.emplace_back(condition);
    }
    if (!unmet.empty())
      warn(fmt::format("--{} has no effect here: it applies only with {}", option.name_,
                       fmt::join(unmet, ", and with ")));
  }
}

}  // namespace ds
