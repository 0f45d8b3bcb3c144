#include "data/timed/xml.h"

#include <expat.h>

#include <exception>
#include <memory>
#include <new>

#include "common/error.h"

namespace ds::data {
namespace {

// New releases deprecate it for one that older ones lack, and that counts further than our limit on a file's size.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
XML_Size line_in(XML_Parser parser) { return XML_GetCurrentLineNumber(parser); }
#pragma GCC diagnostic pop

struct XmlParse {
  XML_Parser parser;
  XmlVisitor& visitor;
  int depth = 0;
  int64_t line = 0;
  std::exception_ptr failure;
};

// An exception may not pass through Expat.
template <class Handle>
void on_xml_event(void* state, const Handle& handle) {
  XmlParse& parse = *static_cast<XmlParse*>(state);
  if (parse.failure) return;
  try {
    parse.line = static_cast<int64_t>(line_in(parse.parser));
    handle(parse);
  } catch (...) {
    parse.failure = std::current_exception();
    XML_StopParser(parse.parser, XML_FALSE);
  }
}

void set_handlers(XML_Parser parser) {
  XML_SetStartElementHandler(parser, [](void* state, const char* name, const char** attributes) {
    on_xml_event(state, [&](XmlParse& parse) {
      constexpr int kMostDepth = 32;
      if (++parse.depth > kMostDepth) fail("elements nest deeper than the limit of {} levels", kMostDepth);
      parse.visitor.open({name, attributes, parse.line});
    });
  });
  XML_SetEndElementHandler(parser, [](void* state, const char* name) {
    on_xml_event(state, [&](XmlParse& parse) {
      --parse.depth;
      parse.visitor.close(name);
    });
  });
  XML_SetCharacterDataHandler(parser, [](void* state, const char* text, int size) {
    on_xml_event(state, [&](XmlParse& parse) { parse.visitor.text({text, static_cast<size_t>(size)}); });
  });
  XML_SetStartDoctypeDeclHandler(parser, [](void* state, const char*, const char*, const char*, int) {
    on_xml_event(state, [](XmlParse&) { fail("a DOCTYPE is not read, since its entities could grow without limit"); });
  });
}

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  for (const char** at = attributes; *at != nullptr; at += 2) {
    if (attribute == at[0]) return at[1];
  }
  return {};
}

void parse_xml(std::string_view name, std::string_view text, XmlVisitor& visitor) {
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate("UTF-8"), &XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XmlParse parse{.parser = parser.get(), .visitor = visitor};
  XML_SetUserData(parser.get(), &parse);
  set_handlers(parser.get());
  // In one piece, since Expat scans a long tag again for each piece that it spans.
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), XML_TRUE) == XML_STATUS_OK) return;
  if (!parse.failure) {
    fail("{} line {}: the XML is malformed or cut short: {}", name, line_in(parser.get()),
         XML_ErrorString(XML_GetErrorCode(parser.get())));
  }
  try {
    std::rethrow_exception(parse.failure);
  } catch (const Error& error) {
    fail("{} line {}: {}", name, parse.line, error.what());
  }
}

}  // namespace ds::data
