#include "tools/cli/peers/use.h"

#include <algorithm>
#include <utility>

#include "common/strings.h"

namespace ds::cli {

template <class Value>
Value Use::parsed() const {
  Value value{};
  OptionList list;
  try {
    list.add(argument_.name(), value, "").set(text());
  } catch (const UsageError& error) {
    fail<UsageError>("{}{}", argument_.where(), error.what());
  }
  return value;
}

bool Use::is_on() const { return parsed<bool>(); }

int64_t Use::count() const { return parsed<int64_t>(); }

double Use::number() const { return parsed<double>(); }

std::vector<std::string> Use::items() const {
  std::string list = text();
  std::erase_if(list, [](char c) { return std::string_view("[]()'\" ").find(c) != std::string_view::npos; });
  std::vector<std::string> found;
  for (const std::string_view item : split(list, ',')) {
    if (!item.empty()) found.emplace_back(item);
  }
  return found;
}

std::optional<std::string> Use::other(std::string_view spelling) const {
  const auto last = std::find_if(command_.rbegin(), command_.rend(),
                                 [name = plain_name(spelling)](const Argument& a) { return a.name() == name; });
  return last == command_.rend() ? std::nullopt : std::optional(last->text());
}

void Use::set(const std::string& option, const std::vector<std::string>& values) {
  const auto overrules = [&](const Argument& a) {
    return a.file.empty() && a.name() == plain_name(option) && a.name() != argument_.name();
  };
  if (argument_.file.empty() && std::any_of(command_.begin(), command_.end(), overrules)) {
    notice("gives way to --" + option);
    return;
  }
  if (argument_.file.empty()) consequences_.typed.push_back(option);
  try {
    set_option(options_.at(option), values);
  } catch (const UsageError& error) {
    fail<UsageError>("{}{}: {}", argument_.where(), argument_.spelling, error.what());
  }
}

void Use::adjust(const std::string& option, std::function<std::string(const std::string&)> change) {
  consequences_.adjustments.emplace_back([&target = options_.at(option), change = std::move(change)] {
    if (const std::string changed = change(target.text()); changed != target.text()) target.set(changed);
  });
}

void Use::require(const std::string& option, std::function<bool(const std::string&)> passes,
                  const std::string& reason) {
  consequences_.checks.emplace_back(
      [&target = options_.at(option), passes = std::move(passes), message = refusal(reason)] {
        if (!passes(target.text())) throw UsageError(message);
      });
}

void Use::notice(const std::string& remark) {
  consequences_.notices.push_back(fmt::format("{}{} {}", argument_.where(), argument_.spelling, remark));
}

void Use::refuse(const std::string& reason) const { throw UsageError(refusal(reason)); }

std::string Use::refusal(const std::string& reason) const {
  const std::string value = text() == "true" || text().empty() ? "" : ' ' + text();
  return fmt::format("{}{}{} {}", argument_.where(), argument_.spelling, value, reason);
}

}  // namespace ds::cli
