#include "engine/train/step/freezing.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/strings.h"
#include "engine/io/adapters.h"

namespace ds {
namespace {

constexpr size_t kMostTensorNames = 40;

bool is_named_by(const std::string& pattern, const Parameter& parameter) {
  const char* name = parameter.name().c_str();
  return ::fnmatch(pattern.c_str(), name, 0) == 0 || ::fnmatch((pattern + ".*").c_str(), name, 0) == 0;
}

bool names_any(const std::string& pattern, const ParameterStore& parameters) {
  return std::any_of(parameters.all().begin(), parameters.all().end(),
                     [&](const Parameter& parameter) { return is_named_by(pattern, parameter); });
}

// "a", "a.b" and "a.b.c" for "a.b.c".
std::vector<std::string> ancestry_of(const std::string& name) {
  std::vector<std::string> paths;
  for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1))
    paths.push_back(name.substr(0, dot));
  paths.push_back(name);
  return paths;
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string listed_names(const std::vector<std::string>& names) {
  const size_t shown = std::min(names.size(), kMostTensorNames);
  return fmt::format("{}{}", fmt::join(names.data(), names.data() + shown, ", "),
                     shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "");
}

// The names at the level where the pattern goes astray, with one more level if that stays short.
std::vector<std::string> names_near(const std::string& pattern, const ParameterStore& parameters) {
  std::string known = "*";
  size_t depth = 0;
  for (const std::string& path : ancestry_of(pattern)) {
    if (!names_any(path, parameters)) break;
    known = path;
    ++depth;
  }
  const auto down_to = [&](size_t level) {
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters.all()) {
      const std::vector<std::string> paths = ancestry_of(parameter.name());
      if (is_named_by(known, parameter)) add_once(names, paths[std::min(level, paths.size() - 1)]);
    }
    return names;
  };
  std::vector<std::string> deeper = down_to(depth + 1);
  return deeper.size() <= kMostTensorNames ? deeper : down_to(depth);
}

int64_t trained_count(const ParameterStore& parameters) {
  int64_t count = 0;
  for (const Parameter& parameter : parameters.all())
    count += parameter.is_trained() ? element_count(parameter.shape()) : 0;
  return count;
}

}  // namespace

void freeze(ParameterStore& parameters, const std::vector<std::string>& patterns) {
  for (const std::string& word : patterns) {
    for (const std::string_view piece : split(word, ',')) {
      std::string pattern(trim(piece));
      if (pattern.ends_with('.')) pattern.pop_back();
      if (!names_any(pattern, parameters)) {
        fail<UsageError>("--freeze \"{:.100}\" matches no tensor. The model has {}", piece,
                         listed_names(names_near(pattern, parameters)));
      }
      parameters.freeze([&](const Parameter& parameter) { return is_named_by(pattern, parameter); });
    }
  }
  if (trained_count(parameters) == 0) fail<UsageError>("--freeze leaves no weight to train");
}

std::string name_tensors(const ParameterStore& parameters, const std::function<bool(const Parameter&)>& chosen) {
  std::set<std::string> partial;  // the paths that lead to a tensor that is not chosen
  for (const Parameter& parameter : parameters.all()) {
    if (chosen(parameter)) continue;
    for (std::string& path : ancestry_of(parameter.name())) partial.insert(std::move(path));
  }
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters.all()) {
    const std::vector<std::string> paths = ancestry_of(parameter.name());
    const auto whole = std::find_if(paths.begin(), paths.end(), [&](const auto& p) { return !partial.contains(p); });
    if (whole != paths.end()) add_once(names, *whole == parameter.name() ? *whole : *whole + ".*");
  }
  return listed_names(names);
}

void freeze_all_but_adapters(Model& model, const std::function<bool(const Parameter&)>& is_pretrained) {
  if (std::ranges::none_of(model.parameters().all(), is_adapter, &Parameter::name)) {
    fail<UsageError>(
        "--lora-rank is for the attention and feed-forward layers of a recogniser, and this {} model has none",
        model.architecture_name());
  }
  model.parameters().freeze(
      [&](const Parameter& parameter) { return !is_adapter(parameter.name()) && is_pretrained(parameter); });
}

std::string describe_frozen(const ParameterStore& parameters) {
  const std::string names = name_tensors(parameters, &Parameter::frozen);
  if (names.empty()) return "";
  const int64_t trained = trained_count(parameters);
  const bool adapts = std::ranges::any_of(parameters.all(), is_adapter, &Parameter::name);
  const std::string others =
      name_tensors(parameters, [](const Parameter& p) { return p.is_trained() && !is_adapter(p.name()); });
  const auto is_frozen_adapter = [](const Parameter& p) { return p.frozen() && is_adapter(p.name()); };
  const std::string but = std::ranges::any_of(parameters.all(), is_frozen_adapter) ? "some" : "the";
  return fmt::format("frozen: {} ({}; {} left to train)",
                     adapts ? "all but " + but + " adapters" + (others.empty() ? "" : " and " + others) : names,
                     counted(parameters.weight_count() - trained, "parameter"), counted(trained, "parameter"));
}

}  // namespace ds
