#include "tools/cli/recipe.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "data/text/text_file.h"

namespace ds::cli {
namespace {

constexpr size_t kLargestRecipe = size_t{1} << 20;
constexpr std::string_view kSection = "simulate";

// People also write hidden_size and --hidden-size.
std::string option_name(std::string key) {
  key.erase(0, key.find_first_not_of('-'));
  std::replace(key.begin(), key.end(), '_', '-');
  return key;
}

// A few options keep the underscores of the toolkit that they come from.
Option& option_for(const std::string& key, OptionList& options) {
  for (Option& option : options) {
    if (option_name(option.name()) == key) return option;
  }
  return options.at(key);
}

std::vector<std::string> values_of(const std::string& name, const YAML::Node& node) {
  if (node.IsScalar()) return {node.Scalar()};
  if (node.IsNull()) fail<UsageError>("{} has no value", name);
  std::vector<std::string> values;
  for (const auto& item : node) {
    if (!node.IsSequence() || !item.IsScalar())
      fail<UsageError>("{} must be a value or a list of values; recipes have no sections but {}", name, kSection);
    values.push_back(item.Scalar());
  }
  return values;
}

std::vector<YAML::Node> load_documents(const std::string& path) {
  try {
    const std::string text = data::read_text_file(path);
    if (text.size() > kLargestRecipe) fail("{} is over the limit of 1 MiB", path);
    return YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    fail<UsageError>("{} line {}: not valid YAML: {}", path, error.mark.line + 1, error.msg);
  } catch (const Error& error) {
    fail<UsageError>("--config: {}", error.what());
  }
}

}  // namespace

Recipe Recipe::read(const std::string& path) {
  Recipe recipe;
  recipe.path_ = path;
  const auto add = [&](const std::string& prefix, const YAML::Node& key, const YAML::Node& value) {
    Entry entry{.name = prefix + option_name(key.Scalar()), .line = key.Mark().line + 1};
    try {
      if (entry.name == "config") fail<UsageError>("a recipe cannot include another");
      if (recipe.peek(entry.name)) fail<UsageError>("{} is set twice", entry.name);
      entry.values = values_of(entry.name, value);
    } catch (const UsageError& error) {
      fail<UsageError>("{} line {}: {}", path, entry.line, error.what());
    }
    recipe.entries_.push_back(std::move(entry));
  };
  for (const YAML::Node& document : load_documents(path)) {
    if (!document.IsNull() && !document.IsMap()) {
      fail<UsageError>("{} line {}: a recipe is lines of `option-name: value`", path, document.Mark().line + 1);
    }
    for (const auto& pair : document) {
      if (option_name(pair.first.Scalar()) != kSection || !pair.second.IsMap()) {
        add("", pair.first, pair.second);
        continue;
      }
      add("", pair.first, YAML::Node("true"));
      for (const auto& inner : pair.second) add(fmt::format("{}-", kSection), inner.first, inner.second);
    }
  }
  if (recipe.entries_.empty()) fail<UsageError>("{} sets no option", path);
  return recipe;
}

std::optional<std::string> Recipe::peek(const std::string& name) const {
  for (const Entry& entry : entries_) {
    if (entry.name == name) return fmt::format("{}", fmt::join(entry.values, ","));
  }
  return std::nullopt;
}

void Recipe::apply(OptionList& options) const {
  for (const Entry& entry : entries_) {
    try {
      Option& option = option_for(entry.name, options);
      option.set(fmt::format("{}", fmt::join(entry.values, option.kind() == Option::Kind::list ? "\n" : ",")));
    } catch (const UsageError& error) {
      fail<UsageError>("{} line {}: {}", path_, entry.line, error.what());
    }
  }
}

}  // namespace ds::cli
