#include "engine/report/html.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/strings.h"

namespace ds::report {
namespace {

constexpr std::string_view kStyle =
#include "style.css.inc"
    ;

}  // namespace

std::string escaped(std::string_view text) {
  constexpr size_t kMostBytes = 4000;
  size_t length = std::min(text.size(), kMostBytes);
  while (length > 0 && length < text.size() && !starts_character(text[length])) --length;

  std::string html;
  for (const char byte : text.substr(0, length)) {
    if (std::string_view("&<>\"'").find(byte) != std::string_view::npos) {
      html += fmt::format("&#{};", static_cast<int>(byte));
    } else if (static_cast<unsigned char>(byte) < ' ' && byte != '\n' && byte != '\t') {
      html += "\uFFFD";
    } else {
      html += byte;
    }
  }
  return length < text.size() ? html + "\u2026" : html;
}

std::string fill_page(std::string_view page, const std::map<std::string_view, std::string>& parts) {
  std::string html;
  for (size_t open = page.find("{{"); open != std::string_view::npos; open = page.find("{{")) {
    const size_t close = page.find("}}", open);
    const std::string_view name = page.substr(open + 2, close - open - 2);
    html.append(page.substr(0, open)).append(name == "style" ? kStyle : std::string_view(parts.at(name)));
    page.remove_prefix(close + 2);
  }
  return html.append(page);
}

std::string fact(std::string_view name, std::string_view value, std::string_view detail) {
  return fmt::format("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>\n", name, value, detail);
}

std::string ink_class(size_t index) {
  constexpr size_t kInks = 8;  // as style.css has them
  return fmt::format("curve{}", index % kInks);
}

}  // namespace ds::report
