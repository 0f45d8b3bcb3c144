#pragma once

#include <cstdint>
#include <string_view>

namespace ds::data {

// Its views last only while it is handed over.
struct XmlElement {
  std::string_view name;
  const char** attributes = nullptr;  // names and values by turns, and then null
  int64_t line = 0;

  // Empty if it is absent.
  std::string_view operator[](std::string_view attribute) const;
};

class XmlVisitor {
 public:
  virtual ~XmlVisitor() = default;

  virtual void open(const XmlElement& element) = 0;
  virtual void text(std::string_view part) = 0;
  virtual void close(std::string_view name) = 0;
};

// `text` is UTF-8, whatever it declares. Throws, naming `name` and the line, if the visitor does, or if the text is
// malformed, nests over 32 levels or has a DOCTYPE. So no entity is expanded, and no other file is opened.
void parse_xml(std::string_view name, std::string_view text, XmlVisitor& visitor);

}  // namespace ds::data
