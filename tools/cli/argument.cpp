#include "tools/cli/argument.h"

#include <fmt/format.h>

#include <algorithm>

namespace ds::cli {

std::string Argument::name() const { return plain_name(spelling); }

std::string Argument::text() const { return fmt::format("{}", fmt::join(values, ",")); }

std::string plain_name(std::string_view spelling) {
  std::string name(spelling.substr(std::min(spelling.find_first_not_of("-+"), spelling.size())));
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

Option* find_option(OptionList& options, std::string_view name) {
  for (Option& option : options) {
    if (plain_name(option.name()) == name) return &option;
  }
  return nullptr;
}

void set_option(Option& option, const std::vector<std::string>& values) {
  option.set(fmt::format("{}", fmt::join(values, option.kind() == Option::Kind::list ? "\n" : ",")));
}

}  // namespace ds::cli
