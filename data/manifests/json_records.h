// JSON that lists one object for each row, read one object at a time.
#pragma once

#include <functional>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "common/text_file.h"

namespace ds::data {

// An object. What reads a field throws if the field is of the wrong type, and takes null for absent.
class JsonFields {
 public:
  using Keys = std::initializer_list<const char*>;

  explicit JsonFields(const nlohmann::json& object) : object_(object) {}

  bool has(const char* key) const { return find(key) != nullptr; }
  // Those whose values are not null.
  std::vector<std::string> keys() const;
  // A string's text, or else the value as JSON. The key must be there.
  std::string any_text(const char* key) const;
  // Of the first of these keys that is there. A number is taken as it is written.
  std::optional<std::string> text(Keys keys) const;
  std::optional<double> seconds(const char* key) const;
  // A list of them, or one alone; sorted.
  std::vector<int> integers(const char* key) const;
  // Likewise, in their order.
  std::vector<JsonFields> objects(const char* key) const;

 private:
  const nlohmann::json* find(const char* key) const;

  const nlohmann::json& object_;
};

struct JsonRecord {
  int64_t line = 0;
  JsonFields fields;
  std::string problem;  // why it is no object; it then has no fields
};

using JsonVisitor = std::function<void(const JsonRecord&)>;

// A text that is one record.
void visit_json_object(std::string_view text, const JsonVisitor& visit, int64_t line = 0);
// JSON lines, or one array.
void for_each_json_record(TextStream& text, const JsonVisitor& visit);
// The array under `key` of the one object that the text is. Then `visit_rest` gets that object, with the array emptied.
void for_each_json_record(TextStream& text, const char* key, const JsonVisitor& visit, const JsonVisitor& visit_rest);

}  // namespace ds::data
