// multipart/form-data, as RFC 7578 and RFC 2046 define it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ds::serve {

struct FormPart {
  std::string name;
  std::string_view content;  // in the body
};

bool is_form(std::string_view content_type);

// It stops after `most` parts. Nothing if the form is not well formed.
std::optional<std::vector<FormPart>> parts_of_form(std::string_view content_type, std::string_view body, size_t most);

}  // namespace ds::serve
