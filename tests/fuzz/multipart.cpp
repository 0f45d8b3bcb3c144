// The first line as a Content-Type, and the rest as a form.
#include "tools/serve/multipart.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const size_t end = std::min(bytes.find('\n'), size);
  const std::string_view body = bytes.substr(std::min(end + 1, size));
  for (const auto& part :
       ds::serve::parts_of_form(bytes.substr(0, end), body, 9).value_or(std::vector<ds::serve::FormPart>())) {
    if (body.find(part.content) == std::string_view::npos) std::abort();
  }
  return 0;
}
