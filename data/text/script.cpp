#include "data/text/script.h"

#include <unicode/uchar.h>
#include <unicode/uscript.h>

#include <algorithm>

#include "common/error.h"
#include "data/text/unicode.h"

namespace ds::data {
namespace {

bool is_in_script(char32_t c, int script) {
  return uscript_hasScript(static_cast<UChar32>(c), static_cast<UScriptCode>(script)) != 0;
}

}  // namespace

Script::Script(const std::string& name) : code_(u_getPropertyValueEnum(UCHAR_SCRIPT, name.c_str())) {
  if (code_ == UCHAR_INVALID_CODE)
    fail<UsageError>("--script must name a script, such as Latin, Cyrillic or Greek, not \"{:.40}\"", name);
}

bool Script::has_own_letters(std::string_view text) const {
  return std::ranges::any_of(code_points(text), [&](char32_t c) { return is_in_script(c, code_); });
}

bool Script::has_other_letters(std::string_view text) const {
  return std::ranges::any_of(code_points(text), [&](char32_t c) {
    return kind_of(c) == CharacterKind::letter && !is_in_script(c, code_) && !is_in_script(c, USCRIPT_COMMON);
  });
}

}  // namespace ds::data
