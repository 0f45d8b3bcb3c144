#include "engine/train/report/html.h"

#include <fmt/core.h>

#include <algorithm>

namespace ds::report {

std::string escaped(std::string_view text) {
  constexpr size_t kMostBytes = 4000;
  size_t length = std::min(text.size(), kMostBytes);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;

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

std::string ink_class(size_t index) {
  constexpr size_t kInks = 8;  // as page.html has them
  return fmt::format("curve{}", index % kInks);
}

}  // namespace ds::report
