#include "data/manifests/json_records.h"

#include <algorithm>
#include <istream>
#include <nlohmann/json.hpp>

#include "common/error.h"
#include "common/strings.h"
#include "data/kaldi/table.h"
#include "data/manifests/json_source.h"

namespace ds::data {
namespace {

using nlohmann::json;

JsonRecord json_record(int64_t line, const json& value) {
  return {line, JsonFields(value),
          value.is_object() ? "" : fmt::format("the row is a JSON {}, not an object", value.type_name())};
}

bool is_too_deep(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMostJsonDepth; ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string && (c == '[' || c == '{')) ++depth;
    if (!in_string && (c == ']' || c == '}')) --depth;
  }
  return depth > kMostJsonDepth;
}

void read_json_lines(TextStream& text, const JsonVisitor& visit) {
  for (std::string_view line; text.next_line(line);) {
    if (!trim(line).empty()) visit_json_object(line, visit, text.line_number());
  }
}

// With no `key`, the records are the items of the outermost value. Returns that value without them.
json read_json_document(TextStream& text, const char* key, const JsonVisitor& visit) {
  using Event = json::parse_event_t;
  JsonSource source(text);
  std::istream stream(&source);
  const int record_depth = key == nullptr ? 1 : 2;
  bool in_list = key == nullptr;
  int64_t line = 0;
  const auto keep = [&](int depth, Event event, json& value) {
    const bool starts = event == Event::object_start || event == Event::array_start;
    if (starts) source.check_depth(depth);
    if (key != nullptr && depth == 1 && event == Event::key) in_list = value == key;
    if (!in_list || depth != record_depth || event == Event::key) return true;
    if (starts || event == Event::value) line = source.line();
    if (starts) return true;
    visit(json_record(line, value));
    source.end_entry();
    return false;
  };
  try {
    return json::parse(stream, keep, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception& error) {
    source.refuse(error.what());
  }
}

template <class Visit>
void for_one_or_each(const json* value, const Visit& visit) {
  if (value == nullptr) return;
  if (!value->is_array()) return visit(*value);
  for (const json& item : *value) visit(item);
}

}  // namespace

const json* JsonFields::find(const char* key) const {
  const auto found = object_.find(key);
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::vector<std::string> JsonFields::keys() const {
  std::vector<std::string> all;
  for (auto field = object_.begin(); object_.is_object() && field != object_.end(); ++field) {
    if (!field->is_null()) all.push_back(field.key());
  }
  return all;
}

std::string JsonFields::any_text(const char* key) const {
  const json& value = object_.at(key);
  return value.is_string() ? std::string(trim(value.get_ref<const std::string&>())) : value.dump();
}

std::optional<std::string> JsonFields::text(Keys keys) const {
  for (const char* key : keys) {
    const json* value = find(key);
    if (value == nullptr) continue;
    if (value->is_number()) return value->dump();
    if (!value->is_string()) fail("\"{}\" must be a string, but is a JSON {}", key, value->type_name());
    const auto& string = value->get_ref<const std::string&>();
    if (string.find('\0') != std::string::npos) fail("\"{}\" has a zero byte", key);
    return string;
  }
  return std::nullopt;
}

std::optional<double> JsonFields::seconds(const char* key) const {
  const json* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_number()) return value->get<double>();
  const std::optional<double> seconds =
      value->is_string() ? parse_seconds(trim(value->get_ref<const std::string&>())) : std::nullopt;
  if (!seconds) fail("\"{}\" must be a number of seconds, but is {:.40}", key, value->dump());
  return seconds;
}

std::vector<int> JsonFields::integers(const char* key) const {
  std::vector<int> all;
  for_one_or_each(find(key), [&](const json& item) {
    if (!item.is_number_integer()) fail("\"{}\" must hold whole numbers", key);
    all.push_back(item.get<int>());
  });
  std::sort(all.begin(), all.end());
  return all;
}

std::vector<JsonFields> JsonFields::objects(const char* key) const {
  std::vector<JsonFields> all;
  for_one_or_each(find(key), [&](const json& item) {
    if (!item.is_object()) fail("\"{}\" must hold objects", key);
    all.emplace_back(item);
  });
  return all;
}

void visit_json_object(std::string_view text, const JsonVisitor& visit, int64_t line) {
  json value;
  std::string problem;
  try {
    if (is_too_deep(text)) {
      problem = fmt::format("the JSON is over {} levels deep", kMostJsonDepth);
    } else {
      value = json::parse(text);
    }
  } catch (const json::exception& error) {
    // The parser calls every line the first.
    const std::string_view what = error.what();
    const size_t start = what.find("column ");
    problem = fmt::format("the line is not valid JSON: {:.200}", start == what.npos ? what : what.substr(start));
  }
  visit(problem.empty() ? json_record(line, value) : JsonRecord{line, JsonFields(value), problem});
}

void for_each_json_record(TextStream& text, const JsonVisitor& visit) {
  if (!trim(text.peek(4096)).starts_with('[')) return read_json_lines(text, visit);
  read_json_document(text, nullptr, visit);
}

void for_each_json_record(TextStream& text, const char* key, const JsonVisitor& visit, const JsonVisitor& visit_rest) {
  visit_rest(json_record(1, read_json_document(text, key, visit)));
}

}  // namespace ds::data
