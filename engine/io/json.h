#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "common/error.h"

namespace ds {

// Refuses deep nesting before it builds anything. The parser's own hook for that takes quadratic time on wide objects.
inline nlohmann::json parse_shallow_json(std::string_view text, int deepest) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted) {
      i += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > deepest) fail("it is nested too deeply: the limit is {} levels", deepest);
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return nlohmann::json::parse(text);
}

}  // namespace ds
