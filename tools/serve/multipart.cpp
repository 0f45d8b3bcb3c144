#include "tools/serve/multipart.h"

#include <algorithm>
#include <cstring>

#include "common/strings.h"

namespace ds::serve {
namespace {

constexpr size_t kNowhere = std::string_view::npos, kLargestPartHead = 8192;

// Of `type; a=token; b="quoted"`.
std::optional<std::string> parameter_of(std::string_view header, std::string_view wanted) {
  for (size_t at = header.find(';'); at != kNowhere; at = header.find(';', at)) {
    const size_t equals = header.find_first_of("=;", ++at);
    if (equals == kNowhere || header[equals] == ';') continue;
    const bool is_wanted = ascii_lower(trim(header.substr(at, equals - at))) == wanted;
    at = std::min(header.find_first_not_of(" \t", equals + 1), header.size());
    std::string value(trim(header.substr(at, header.find(';', at) - at)));
    if (value.starts_with('"')) {
      for (value.clear(), ++at; at < header.size() && header[at] != '"'; ++at)
        value += header[header[at] == '\\' && at + 1 < header.size() ? ++at : at];
    }
    if (is_wanted) return value;
  }
  return std::nullopt;
}

std::optional<std::string> name_in(std::string head) {
  constexpr std::string_view kHeader = "content-disposition:";
  for (size_t at = 0; (at = head.find("\r\n", at)) != kNowhere; at += 2) {
    if (head[at + 2] == ' ' || head[at + 2] == '\t') head.replace(at, 2, "  ");  // a folded line
  }
  for (const std::string_view line : split(head, '\n')) {
    if (ascii_lower(line).starts_with(kHeader)) return parameter_of(line, "name");
  }
  return std::nullopt;
}

// In linear time, whatever the two hold.
size_t find_in(std::string_view text, std::string_view wanted, size_t from) {
  const void* found = ::memmem(text.data() + from, text.size() - from, wanted.data(), wanted.size());
  return found == nullptr ? kNowhere : static_cast<const char*>(found) - text.data();
}

}  // namespace

bool is_form(std::string_view content_type) {
  return ascii_lower(trim(content_type.substr(0, content_type.find(';')))) == "multipart/form-data";
}

std::optional<std::vector<FormPart>> parts_of_form(std::string_view content_type, std::string_view body, size_t most) {
  const std::string boundary = parameter_of(content_type, "boundary").value_or("");
  if (boundary.empty()) return std::nullopt;
  const std::string delimiter = "\r\n--" + boundary;
  // Any preamble comes before the first, and without one it has no line end before it.
  const bool starts_at_once = body.starts_with(delimiter.substr(2));
  size_t at = starts_at_once ? 0 : find_in(body, delimiter, 0);
  if (at == kNowhere) return std::nullopt;
  at += delimiter.size() - (starts_at_once ? 2 : 0);

  std::vector<FormPart> parts;
  while (!body.substr(at).starts_with("--") && parts.size() < most) {
    const size_t end = find_in(body, delimiter, at);
    if (end == kNowhere) return std::nullopt;
    // With the delimiter's line end, which closes the head of a part that has no content.
    const std::string_view part = body.substr(at, end + 2 - at);
    const size_t head_size = part.substr(0, kLargestPartHead).find("\r\n\r\n");
    const auto name = head_size == kNowhere ? std::nullopt : name_in(std::string(part.substr(0, head_size)));
    if (!name) return std::nullopt;
    const size_t first = std::min(at + head_size + 4, end);
    parts.push_back({*name, body.substr(first, end - first)});
    at = end + delimiter.size();
  }
  return parts;
}

}  // namespace ds::serve
