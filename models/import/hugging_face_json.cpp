#include "models/import/hugging_face_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/options.h"
#include "common/text_file.h"

namespace ds {

JsonSettings::JsonSettings() : object_(std::make_shared<const nlohmann::json>(nlohmann::json::value_t::object)) {}

JsonSettings::JsonSettings(nlohmann::json object, std::string place)
    : object_(std::make_shared<const nlohmann::json>(std::move(object))), place_(std::move(place)) {
  if (!object_->is_object()) fail("{} must hold keys and their values", place_);
}

JsonSettings JsonSettings::read(const std::filesystem::path& path) {
  constexpr uintmax_t kLargestMiB = 64;
  constexpr int kDeepest = 32;
  JsonSettings settings;
  settings.place_ = path.string();
  std::error_code unknown;
  if (const uintmax_t size = std::filesystem::file_size(path, unknown); !unknown && size > kLargestMiB << 20)
    fail("{} is larger than {} MiB", settings.place_, kLargestMiB);
  const auto limit_depth = [&](int depth, nlohmann::json::parse_event_t /*event*/, const nlohmann::json& /*value*/) {
    if (depth > kDeepest) fail("{} is nested more than {} deep", settings.place_, kDeepest);
    return true;
  };
  try {
    settings.object_ = std::make_shared<const nlohmann::json>(nlohmann::json::parse(read_text_file(path), limit_depth));
  } catch (const nlohmann::json::exception& error) {
    fail("{} is not JSON, or was cut short: {:.300}", settings.place_, error.what());
  }
  if (!settings.object_->is_object()) fail("{} must hold a JSON object", settings.place_);
  return settings;
}

std::vector<std::string> JsonSettings::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : object_->items()) {
    if (!item.value().is_null()) keys.push_back(item.key());
  }
  return keys;
}

const nlohmann::json* JsonSettings::find(const std::string& key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

void JsonSettings::fail_as_not(const std::string& key, const char* kind) const {
  fail("{}: \"{:.60}\" must be {}, not {:.60}", place_, key, kind, object_->at(key).dump());
}

bool JsonSettings::is_null(const std::string& key) const { return object_->contains(key) && !has(key); }

bool JsonSettings::has_section(const std::string& key) const { return has(key) && find(key)->is_object(); }

JsonSettings JsonSettings::section(const std::string& key) const {
  JsonSettings part;
  part.place_ = fmt::format("{}, under \"{:.60}\"", place_, key);
  if (has(key) && !has_section(key)) fail_as_not(key, "an object");
  if (has(key)) part.object_ = std::shared_ptr<const nlohmann::json>(object_, find(key));
  return part;
}

std::optional<std::string> JsonSettings::text(const std::string& key) const {
  const nlohmann::json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_object()) fail_as_not(key, "a plain value");
  if (value->is_string()) return value->get<std::string>();
  const std::string written = value->dump();
  return value->is_array() ? written.substr(1, written.size() - 2) : written;
}

std::optional<int64_t> JsonSettings::integer(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  if (!find(key)->is_number_integer()) fail_as_not(key, "a whole number");
  return find(key)->get<int64_t>();
}

std::optional<double> JsonSettings::number(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  if (!find(key)->is_number()) fail_as_not(key, "a number");
  return find(key)->get<double>();
}

std::optional<bool> JsonSettings::flag(const std::string& key) const {
  if (!has(key)) return std::nullopt;
  if (!find(key)->is_boolean()) fail_as_not(key, "true or false");
  return find(key)->get<bool>();
}

void JsonSettings::require(const std::string& key, const std::string& supported) const {
  const std::string found = text(key).value_or(supported);
  if (found == supported) return;
  fail("{}: \"{}\" is {:.60}, but only {} is supported", place_, key, found, supported.empty() ? "null" : supported);
}

std::string config_key(std::string option) {
  std::replace(option.begin(), option.end(), '-', '_');
  return option;
}

void apply_config(const JsonSettings& config, OptionList& list) {
  for (Option& option : list) {
    const std::string key = config_key(option.name());
    const std::optional<std::string> text = config.text(key);
    try {
      if (text) option.set(*text);
    } catch (const UsageError& error) {
      fail("{}: \"{}\" is not supported: {:.300}", config.place(), key, error.what());
    }
  }
}

}  // namespace ds
